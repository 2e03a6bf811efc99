"""What the CPU and GPU backends share: planned passes over the whole frame, merged."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from trtface.backends.stopwatch import Stopwatch
from trtface.detections import Detections
from trtface.geometry.boxes import vote
from trtface.geometry.passes import Pass, Size
from trtface.geometry.planner import Canvases, Coverage, plan_passes
from trtface.geometry.postprocess import Scored, Selection, merge
from trtface.pixels import Pixels


class View(NamedTuple):
    frame: Pixels
    plan: Pass


class DenseBackend(ABC):
    name: str
    precision: str
    batch = lanes = 1

    def __init__(self, selection: Selection, coverage: Coverage, canvases: Canvases) -> None:
        self.selection, self.coverage, self.canvases = selection, coverage, canvases
        self.stopwatch = Stopwatch()

    @abstractmethod
    def run(self, views: Sequence[View]) -> list[Scored]:
        """Each view's faces, in its canvas's pixels."""

    @abstractmethod
    def close(self) -> None: ...

    def prepare(self, canvas: Size) -> None:  # noqa: B027
        """Canvases of this size will come often."""

    def expect(self, size: Size) -> None:
        for canvas in {each.canvas for each in plan_passes(size, self.coverage, self.canvases)}:
            self.prepare(canvas)

    def __call__(self, frames: Sequence[Pixels], memories: Sequence[dict[str, Any]] = ()) -> list[Detections]:
        plans = [plan_passes(frame.size, self.coverage, self.canvases) for frame in frames]
        found = iter(self.run([View(frame, each) for frame, plan in zip(frames, plans, strict=True) for each in plan]))
        return [
            Detections(*self._merge([each.place(next(found), frame.size) for each in plan]))
            for frame, plan in zip(frames, plans, strict=True)
        ]

    def _merge(self, found: list[Scored]) -> Scored:
        if not self.coverage.multi_scale or len(found) == 1:
            return merge(found, self.selection.nms_iou)
        boxes, scores = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(-scores, kind="stable")
        return vote(boxes[order], scores[order], self.selection.nms_iou)
