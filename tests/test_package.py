"""What importing and installing trtface does."""

import json
import os
import zipfile

import pytest
from packaging.requirements import Requirement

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


@pytest.mark.parametrize(
    ("version", "kernel", "onnxruntime"), [("3.10", "5.15.148-tegra", "1.18.1"), ("3.12", "6.8.12-tegra", "1.27.0")]
)
def test_on_each_jetpack_pip_keeps_its_opencv_working_and_takes_a_runtime_that_loads(
    unpacked_wheel, version, kernel, onnxruntime
):
    board = {"platform_machine": "aarch64", "python_version": version, "platform_release": kernel, "extra": ""}
    lines = next(unpacked_wheel.glob("*.dist-info/METADATA")).read_text().splitlines()
    stated = [Requirement(line.partition(": ")[2]) for line in lines if line.startswith("Requires-Dist")]
    needed = [each for each in stated if not each.marker or each.marker.evaluate(board)]

    def allowed(name, *releases):
        return [one for one in releases if all(one in each.specifier for each in needed if each.name == name)]

    assert not [each for each in needed if each.name.startswith("opencv")]
    assert allowed("numpy", "1.26.4", "2.0.0") == ["1.26.4"]
    assert allowed("onnxruntime", "1.18.1", "1.19.2", "1.23.2", "1.26.0", "1.27.0") == [onnxruntime]


@pytest.mark.parametrize(("call", "at_exit"), [("main()", True), ("main(sys.argv[1:])", False)])
def test_json_holds_only_json_whatever_a_native_library_prints(call, at_exit):
    code = f"""
import atexit, ctypes, os, sys
from trtface.cli import doctor
from trtface.cli.main import main
def examine(board):
    os.write(1, b"GST_ARGUS: unbuffered")
    ctypes.CDLL(None).printf(b"GST_ARGUS: buffered")
    if {at_exit}:
        atexit.register(os.write, 1, b"GST_ARGUS: at exit")
    return []
doctor.examine = examine
{call}
"""
    result = python("-c", code, "doctor", "--json")
    assert (result.stdout, result.stderr.count("GST_ARGUS")) == ("{}\n", 2 + at_exit)
