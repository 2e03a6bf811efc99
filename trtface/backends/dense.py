"""What the CPU and GPU backends share: planned passes over the whole frame, merged."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from trtface.backends.base import VideoState
from trtface.backends.stopwatch import Stopwatch
from trtface.contract import Contract
from trtface.detections import Detections
from trtface.geometry.boxes import vote
from trtface.geometry.passes import Pass, Size
from trtface.geometry.planner import Canvases, Coverage, plan_passes
from trtface.geometry.postprocess import Selection, merge
from trtface.pixels import Pixels


class FramePass(NamedTuple):
    """One pass over one frame."""

    frame: Pixels
    plan: Pass


class DenseBackend(ABC):
    name: str
    precision: str
    batch = lanes = 1

    def __init__(self, contract: Contract, selection: Selection, coverage: Coverage, canvases: Canvases) -> None:
        self.contract, self.selection, self.coverage, self.canvases = contract, selection, coverage, canvases
        self.stopwatch = Stopwatch()
        # Weak boxes would have a vote in the multi-scale test, and so would move its faces.
        weakest = selection.threshold if coverage.multi_scale else min(selection.threshold, contract.weak_threshold)
        self.video_selection = replace(selection, threshold=weakest)

    @abstractmethod
    def run(self, passes: Sequence[FramePass], selection: Selection) -> list[Detections]:
        """Each pass's faces, in its canvas's pixels."""

    @abstractmethod
    def close(self) -> None: ...

    def prepare(self, canvases: Iterable[Size]) -> None:  # noqa: B027
        """Canvases of these sizes will come often."""

    def start_video(self) -> VideoState | None:
        return None

    def expect(self, size: Size) -> None:
        self.prepare(each.canvas for each in plan_passes(size, self.coverage, self.canvases))

    def __call__(self, frames: Sequence[Pixels], videos: Sequence[VideoState | None] = ()) -> list[Detections]:
        plans = [plan_passes(frame.size, self.coverage, self.canvases) for frame in frames]
        passes = [FramePass(frame, each) for frame, plan in zip(frames, plans, strict=True) for each in plan]
        found = iter(self.run(passes, self.video_selection if videos else self.selection))
        return [
            self._merge([each.place(next(found), frame.size) for each in plan])
            for frame, plan in zip(frames, plans, strict=True)
        ]

    def _merge(self, found: list[Detections]) -> Detections:
        if not self.coverage.multi_scale or len(found) == 1:
            return merge(found, self.selection.nms_iou)
        return vote(Detections.concatenate(found).best_first(), self.selection.nms_iou)
