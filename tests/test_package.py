"""What importing and installing trtface does."""

import json
import os
import zipfile

import pytest

from tests.support import GROUP_FACES, PORTRAIT, ROOT, python

HEAVY = {"torch", "numba", "pycuda", "tensorrt", "tensorrt_rtx", "onnx", "onnxruntime", "openvino", "numpy", "cv2"}


def loaded_after(code, **settings):
    result = python(
        "-c", f"import sys\n{code}\nprint(*(name for name in sys.modules if sys.modules[name]))", **settings
    )
    assert result.returncode == 0, result.stderr
    return set(result.stdout.splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    code = "from trtface.cli.main import main\ntry: main(['--help'])\nexcept SystemExit: pass"
    assert not HEAVY & loaded_after(code)


def test_running_a_plan_needs_neither_onnx_nor_torch():
    assert HEAVY & loaded_after("import trtface.detector, trtface.backends.gpu.tensorrt") == {"numpy", "cv2"}


def test_detecting_sends_nothing_and_needs_no_torch(tmp_path):
    """Both runtimes keep an id in the home folder when their telemetry is on."""
    code = f"""
import os
def forbid_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        os._exit(9)
sys.addaudithook(forbid_network)
import trtface
for precision in ("int8", "fp16"):
    assert len(trtface.Detector(backend="cpu", precision=precision)({str(PORTRAIT)!r})) == 1
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    loaded = loaded_after(code, env={"HOME": str(tmp_path), "PATH": os.environ["PATH"]})
    assert "onnxruntime" in loaded
    assert not {"torch", "openvino_telemetry", "scipy", "matplotlib"} & loaded
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    assert python("-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT).returncode == 0
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder)
    return folder


def test_the_wheel_works_alone(unpacked_wheel):
    result = python("-m", "trtface", "demo", "--json", cwd=unpacked_wheel)
    line = json.loads(result.stdout)
    assert line["source"].startswith(str(unpacked_wheel))
    assert len(line["faces"]) == GROUP_FACES
    assert (unpacked_wheel / "trtface-demo.jpg").stat().st_size > 50_000


def test_the_wheel_carries_the_kernels(unpacked_wheel):
    result = python("-c", "from trtface.engine.kernels import SOURCES; print(SOURCES)", cwd=unpacked_wheel)
    assert result.stdout.strip() == str(unpacked_wheel / "trtface/cpp_plugins")
    assert (unpacked_wheel / "trtface/cpp_plugins/postprocess.cu").is_file()
