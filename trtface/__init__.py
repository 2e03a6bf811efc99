"""Face detection for NVIDIA Jetson and other TensorRT devices, with a CPU fallback."""

import importlib
from typing import TYPE_CHECKING, Any

from trtface.errors import TrtfaceError

if TYPE_CHECKING:
    from trtface.detections import Detections
    from trtface.detector import Detector

__all__ = ["Detections", "Detector", "TrtfaceError"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # On first use, so that `import trtface` and `--help` stay quick.
    if name in __all__:
        return getattr(importlib.import_module(f"trtface.{name.lower()}"), name)
    raise AttributeError(f"module 'trtface' has no attribute {name!r}")
