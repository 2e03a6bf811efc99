"""What the Detector asks of a backend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from trtface.backends.stopwatch import Stopwatch
from trtface.detections import Detections
from trtface.files import PathLike
from trtface.geometry.passes import Size
from trtface.geometry.planner import Coverage
from trtface.geometry.postprocess import Selection
from trtface.pixels import Pixels


@dataclass(frozen=True)
class BackendOptions:
    """The Detector's keywords that a backend needs."""

    precision: str
    selection: Selection
    coverage: Coverage
    threads: int | None
    device: int
    batch: int
    budget_ms: float | None
    cascade: bool  # search with the paper's edges and cascade, and not with the network
    search_model: PathLike | None


class VideoState(Protocol):
    """What a backend carries from one frame of a video to the next. The video's stream owns it."""

    def find(self, image: np.ndarray, deadline: float) -> Detections: ...


class Backend(Protocol):
    """Any thread may call one."""

    name: str
    precision: str
    batch: int  # frames that one call does best with
    lanes: int  # calls that can overlap
    stopwatch: Stopwatch

    def __call__(self, frames: Sequence[Pixels], videos: Sequence[VideoState | None] = ()) -> list[Detections]:
        """Fresh arrays, in each frame's pixels, which the Detector then clips and limits.

        Frames of videos come with their videos' states. Their faces may end with weak ones, which score under the
        threshold and only serve to keep tracks alive.
        """

    def start_video(self) -> VideoState | None:
        """None if the backend treats each frame as a photo."""

    def expect(self, size: Size) -> None:
        """Many frames of this size will come."""

    def close(self) -> None: ...
