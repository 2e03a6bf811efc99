"""What the Detector asks of a backend."""

from typing import Protocol

import numpy as np

from trtface.geometry.planner import Canvases
from trtface.geometry.postprocess import Scored


class Backend(Protocol):
    name: str
    precision: str
    canvases: Canvases

    def __call__(self, canvas: np.ndarray) -> Scored:
        """From contiguous uint8 BGR to fresh arrays, in the canvas's pixels. One call at a time."""

    def close(self) -> None: ...
