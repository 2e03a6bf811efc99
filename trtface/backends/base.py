"""What the Detector asks of a backend."""

from collections.abc import Sequence
from typing import Any, Protocol

from trtface.backends.stopwatch import Stopwatch
from trtface.detections import Detections
from trtface.geometry.passes import Size
from trtface.pixels import Pixels


class Backend(Protocol):
    """Any thread may call one."""

    name: str
    precision: str
    batch: int  # frames that one call does best with
    lanes: int  # calls that can overlap
    stopwatch: Stopwatch

    def __call__(self, frames: Sequence[Pixels], memories: Sequence[dict[str, Any]] = ()) -> list[Detections]:
        """Fresh arrays, in each frame's pixels, which the Detector then clips and limits.

        A video's frame comes with that video's memory, in which the backend may keep what it likes.
        """

    def expect(self, size: Size) -> None:
        """Many frames of this size will come."""

    def close(self) -> None: ...
