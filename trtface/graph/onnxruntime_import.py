"""Loading ONNX Runtime with its telemetry off, and only where that will not abort the process."""

import importlib
import importlib.metadata
import os
import platform
import sys
from pathlib import Path
from types import ModuleType

from trtface.errors import TrtfaceError

_CPUS = Path("/sys/devices/system/cpu")
# On Arm, these index past their table of cores when some are offline, as in most of Orin's power modes.
# pyproject.toml avoids them, but another package can bring one back.
_FIRST_BROKEN, _FIRST_FIXED = (1, 19), (1, 27)


def import_onnxruntime() -> ModuleType:
    if "onnxruntime" not in sys.modules:
        _refuse_a_release_that_aborts()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
    try:
        runtime = importlib.import_module("onnxruntime")
    except ImportError as error:
        raise TrtfaceError(f"ONNX Runtime does not load ({error}).", "Install trtface again with pip.") from error
    runtime.disable_telemetry_events()
    return runtime


def _refuse_a_release_that_aborts() -> None:
    try:
        if platform.machine() != "aarch64" or (_CPUS / "online").read_text() == (_CPUS / "present").read_text():
            return
        version = importlib.metadata.version("onnxruntime")
    except (OSError, importlib.metadata.PackageNotFoundError):
        return
    if _FIRST_BROKEN <= tuple(map(int, version.split(".")[:2])) < _FIRST_FIXED:
        wanted = "onnxruntime==1.18.1" if sys.version_info < (3, 11) else "onnxruntime>=1.27"
        raise TrtfaceError(
            f"ONNX Runtime {version} aborts on a board whose power mode has turned some CPU cores off, as here.",
            f"Run `pip install '{wanted}'`.",
        )
