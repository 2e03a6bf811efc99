"""Face detection for NVIDIA Jetson and other TensorRT devices, with a CPU fallback."""

import importlib
from typing import TYPE_CHECKING, Any

from trtface.errors import TrtfaceError

if TYPE_CHECKING:
    from trtface.api import align, blur, draw, process
    from trtface.detections import Detections
    from trtface.detector import Detector
    from trtface.media.events import Event
    from trtface.media.frame import Frame
    from trtface.pixels import NV12

__all__ = ["NV12", "Detections", "Detector", "Event", "Frame", "TrtfaceError", "align", "blur", "draw", "process"]
__version__ = "0.1.0"

_HOMES = {
    "Detections": "detections",
    "Detector": "detector",
    "Event": "media.events",
    "Frame": "media.frame",
    "NV12": "pixels",
}


def __getattr__(name: str) -> Any:
    # On first use, so that `import trtface` and `--help` stay quick.
    if name in __all__:
        return getattr(importlib.import_module(f"trtface.{_HOMES.get(name, 'api')}"), name)
    raise AttributeError(f"module 'trtface' has no attribute {name!r}")
