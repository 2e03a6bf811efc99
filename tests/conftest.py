import importlib.util
import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import cv2
import hypothesis
import pytest

from tests.media.clips import walking, write_clip
from tests.stand_ins.driver import Driver
from tests.stand_ins.host import compile_for_host
from tests.stand_ins.libcuda import Libcuda
from tests.stand_ins.tensorrt import RTX_VERSION, make_tensorrt
from tests.support import GROUP, PORTRAIT, ROOT, lacking
from trtface import Detector, TrtfaceError
from trtface.backends import choice
from trtface.backends.gpu import libcuda
from trtface.cli.main import main
from trtface.engine import builder, kernels, tensorrt
from trtface.engine.gpu import Gpu
from trtface.graph.model import Model
from trtface.graph.openvino_runtime import OpenVino

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_real_gpu_or_cache(monkeypatch, tmp_path_factory):
    """The suite gives the same results on any machine. tools/gpu_check is what uses a GPU."""
    monkeypatch.setitem(sys.modules, "pycuda.driver", None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    choice._say_once.cache_clear()
    monkeypatch.setattr(logging.getLogger("trtface"), "handlers", [])  # the CLI's would outlive its test's stderr


@pytest.fixture(scope="session", autouse=True)
def _compile_each_graph_once():
    """Hundreds of tests open the same model, and compiling it takes longer than most of them run."""
    compiled, real_init, real_compile = {}, OpenVino.__init__, OpenVino._compile

    def init(self, graph, outputs, threads, sizes=()):
        self.key = hash(graph.SerializeToString()), tuple(outputs), threads
        real_init(self, graph, outputs, threads, sizes)

    def compile_once(self, shape):
        if not (known := compiled.pop((self.key, shape), None)):
            with ThreadPoolExecutor(1) as pool:  # this may be the core's first compilation: see OpenVino
                request, outputs = pool.submit(real_compile, self, shape).result()
            known = request.get_compiled_model(), outputs
        network, outputs = compiled[self.key, shape] = known
        for least_recent in list(compiled)[:-32]:  # all of them would take gigabytes
            compiled.pop(least_recent, None)
        return network.create_infer_request(), outputs

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(OpenVino, "__init__", init)
        patch.setattr(OpenVino, "_compile", compile_once)
        yield


@pytest.fixture(scope="session")
def model():
    return Model.load("slim")


@pytest.fixture(scope="session")
def detector(model):
    with Detector(model, backend="cpu") as detector:
        yield detector


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A small calibration set: crops of the test photos."""
    folder = tmp_path_factory.mktemp("photos")
    group, portrait = cv2.imread(str(GROUP)), cv2.imread(str(PORTRAIT))
    for index in range(4):
        cv2.imwrite(str(folder / f"group{index}.jpg"), group[:400, 128 * index : 640 + 128 * index])
        cv2.imwrite(str(folder / f"portrait{index}.png"), portrait[10 * index : 400, 30 * index :])
    return folder


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", walking())


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def data():
    if "TRTFACE_DATA" not in os.environ:
        pytest.skip("needs the public data sets; set TRTFACE_DATA to their folder")
    return Path(os.environ["TRTFACE_DATA"])


@pytest.fixture(scope="session")
def nvcc():
    try:
        return kernels.find_nvcc()
    except TrtfaceError:
        lacking("nvcc")


@pytest.fixture(scope="session")
def rtx(nvcc):
    if importlib.util.find_spec("tensorrt_rtx") is None:
        lacking("TensorRT for RTX")


@pytest.fixture(scope="session")
def host_kernels(tmp_path_factory):
    return compile_for_host(ROOT / "cpp_plugins/host/kernels.cpp", tmp_path_factory.mktemp("kernels"), "-O2")


@pytest.fixture
def driver(host_kernels, monkeypatch, _no_real_gpu_or_cache):
    driver = Driver(host_kernels)
    monkeypatch.setitem(sys.modules, "pycuda.driver", driver)
    driver.libcuda = Libcuda(driver)
    monkeypatch.setattr(libcuda, "open_library", lambda: driver.libcuda)
    monkeypatch.setattr(Gpu, "_started_in", None)
    libcuda._function.cache_clear()
    yield driver
    assert driver.depth == 0, "a context was left pushed"


@pytest.fixture
def jetson(driver, nvcc, monkeypatch):
    """Installs a stand-in TensorRT of the given version beside the stand-in driver."""

    def install(version="10.3.0"):
        api = make_tensorrt(driver, version)
        monkeypatch.setitem(sys.modules, "tensorrt", None)
        monkeypatch.setitem(sys.modules, "tensorrt_rtx" if version == RTX_VERSION else "tensorrt", api)
        if version == RTX_VERSION:
            driver.gpu.name, driver.gpu.capability = "RTX 4090", (8, 9)
        monkeypatch.setattr(tensorrt, "_loggers", {})
        monkeypatch.setattr(tensorrt, "_with_plugin", set())
        monkeypatch.setattr(builder, "compile_kernels", lambda capability: b"the stand-in runs the source itself")
        return api

    return install
