import json
import os
import sys

import pytest

from tests.device.trees import ORIN_NANO, RAILS, THERMAL, plant
from tests.support import python
from trtface import TrtfaceError
from trtface.device.board import Board
from trtface.graph import onnxruntime_import

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def test_an_orin_nanos_sensors(tmp_path):
    board = Board(plant(tmp_path, ORIN_NANO))
    assert (board.l4t, board.power_mode, board.has_video_decoder) == ((36, 4, 3), "15W", True)
    assert (board.gpu_megahertz(), board.cpu_megahertz(), board.celsius(), board.watts()) == (408, 1497.6, 48.5, 6)
    assert not board.throttled()
    plant(tmp_path, {f"{THERMAL}/cooling_device0/cur_state": "3", f"{RAILS}/in1_label": "VDD_GPU_SOC"})
    assert (board.throttled(), board.watts()) == (True, 8)


def test_a_machine_with_none_of_it(tmp_path):
    board = Board(tmp_path)
    assert (board.is_jetson, board.throttled(), board.has_video_decoder) == (False, False, False)
    assert {board.model, board.jetpack, board.power_mode, board.watts(), board.celsius(), board.gpu_megahertz()} == {
        None
    }


def test_each_lack_comes_with_its_fix(cli, tmp_path, monkeypatch):
    for name in ("tensorrt", "tensorrt_rtx", "pycuda"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    monkeypatch.setattr("trtface.media.inputs.gstreamer.opencv_has_gstreamer", lambda: False)
    result = cli("doctor", "--json", "--root", plant(tmp_path, ORIN_NANO))
    findings = json.loads(result.out)
    assert "Orin Nano" in findings["board"]["found"]
    assert findings["JetPack"] == {"found": "6.1 or 6.2 (L4T 36.4.3)", "fix": None}
    assert findings["CPU cores"]["found"] == "4 of 6 online"
    assert "not supported" in findings["DLA"]["found"]
    fixes = {"TensorRT": "--system-site-packages", "pycuda": "pip install pycuda", "nvcc": "nvidia-jetpack"}
    fixes |= {"GStreamer": "libopencv-python", "power mode": "nvpmodel -m 2", "GPU clock": "jetson_clocks"}
    for subject, words in fixes.items():
        assert words in findings[subject]["fix"]


@pytest.mark.parametrize(("release", "supported"), [("32", False), ("35", False), ("36", True), ("39", True)])
def test_old_jetpacks_are_called_unsupported(cli, tmp_path, release, supported):
    root = plant(tmp_path, {"etc/nv_tegra_release": f"# R{release} (release), REVISION: 2.0, GCID: 1"})
    assert ("JetPack 4 and 5 are not supported" not in cli("doctor", "--root", root).out) == supported


def test_a_working_stack_needs_no_fix(cli, jetson, monkeypatch):
    jetson()
    monkeypatch.setitem(sys.modules, "pycuda", sys)
    findings = json.loads(cli("doctor", "--json").out)
    assert [findings[subject]["fix"] for subject in ("TensorRT", "pycuda", "GPU", "nvcc")] == [None] * 4
    assert "compute capability 8.7" in findings["GPU"]["found"]


def test_it_survives_and_names_libraries_that_abort_or_do_not_load(tmp_path):
    broken = {"onnxruntime.py": "import os; os.write(2, b'vector index out of range'); os.abort()"}
    broken |= {"cv2.py": "raise ImportError('numpy.core.multiarray failed to import')"}
    path = os.pathsep.join([str(plant(tmp_path, ORIN_NANO | broken)), *sys.path])
    result = python("-m", "trtface", "doctor", "--json", "--root", tmp_path, env=os.environ | {"PYTHONPATH": path})
    findings = json.loads(result.stdout)
    assert result.returncode == 0
    assert "killed by SIGABRT). vector index out of range" in findings["ONNX Runtime"]["found"]
    assert "numpy<2" in findings["OpenCV"]["fix"]
    assert findings["power mode"]["found"] == "15W"


@pytest.mark.parametrize(
    ("version", "online", "refused"),
    [("1.18.1", "0-7", False), ("1.23.2", "0-7", True), ("1.23.2", "0-11", False), ("1.27.0", "0-7", False)],
)
def test_an_onnx_runtime_that_would_abort_is_never_imported(tmp_path, monkeypatch, version, online, refused):
    monkeypatch.setattr(onnxruntime_import, "_CPUS", plant(tmp_path, {"online": online, "present": "0-11"}))
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    monkeypatch.setattr("importlib.metadata.version", lambda _: version)
    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    monkeypatch.syspath_prepend(plant(tmp_path, {"onnxruntime.py": "raise ImportError('it was imported')"}))
    with pytest.raises(TrtfaceError, match="aborts on a board.*pip install" if refused else "it was imported"):
        onnxruntime_import.import_onnxruntime()
