"""Running the network on regions of an image, on canvases of a few fixed shapes whose times are known."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trtface.backends.active.search import Box, shrunk
from trtface.backends.cpu import CpuBackend
from trtface.detections import Detections
from trtface.geometry.passes import Size
from trtface.geometry.postprocess import Selection

_NOMINAL_SECONDS_A_PASS, _NOMINAL_SECONDS_A_PIXEL = 1.5e-4, 7.5e-9  # only their ratio matters


@dataclass(frozen=True, eq=False)
class _Answer:
    """The faces on one canvas, and the way from one of its cells back to the image."""

    faces: Detections
    scale: tuple[float, float]
    shift: tuple[float, float]


class Candidate(NamedTuple):
    """A handle on one face of an answer. Its plain numbers keep NumPy's overhead out of the search's inner loops."""

    score: float
    box: Box  # in the image's pixels
    answer: _Answer | None = None  # None for a face of an earlier frame
    row: int = 0

    @property
    def side(self) -> float:
        x1, y1, x2, y2 = self.box
        return max(x2 - x1, y2 - y1)

    @property
    def centre(self) -> tuple[float, float]:
        x1, y1, x2, y2 = self.box
        return (x1 + x2) / 2, (y1 + y2) / 2

    def centred_in(self, box: Box, inset: float = 0) -> bool:
        x, y = self.centre
        return box[0] + inset <= x <= box[2] - inset and box[1] + inset <= y <= box[3] - inset

    def is_whole_in(self, view: Box, margin: float, size: Size) -> bool:
        """Whether no edge of the view cuts it, other than the image's own."""
        return all(
            (view[axis] <= 0 or self.box[axis] > view[axis] + margin)
            and (view[2 + axis] >= size[axis] or self.box[2 + axis] < view[2 + axis] - margin)
            for axis in (0, 1)
        )


def gathered(candidates: Sequence[Candidate], landmarks: bool) -> Detections:
    """The faces that these stand for, in the image's pixels."""
    rows: dict[_Answer, list[int]] = defaultdict(list)
    for each in candidates:
        if each.answer:
            rows[each.answer].append(each.row)
    parts = [answer.faces[np.array(own)].scaled(*answer.scale).shifted(*answer.shift) for answer, own in rows.items()]
    if len(parts) > 1:
        return Detections.concatenate(parts).best_first()
    return parts[0] if parts else Detections.empty(landmarks)


class RegionDetector:
    def __init__(self, cpu: CpuBackend, selection: Selection, timed: bool) -> None:
        """Unless it is `timed`, costs are nominal, so that the same input always gives the same faces."""
        self._cpu, self._selection, self._timed = cpu, selection, timed
        self.seconds: dict[Size, float] = {}  # what a step of each shape has been taking

    def prepare(self, shapes: Sequence[Size]) -> None:
        new = [shape for shape in dict.fromkeys(shapes) if shape not in self.seconds]
        for shape in new:
            self._cpu.prepare(shape)
            self.seconds[shape] = _NOMINAL_SECONDS_A_PASS + _NOMINAL_SECONDS_A_PIXEL * shape[0] * shape[1]
        if new and self._timed:
            self._measure(new)

    def _measure(self, shapes: Sequence[Size]) -> None:
        noise = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
        for shape in shapes:
            took, width = [], min(1920, 3 * shape[0])
            for _ in range(4):
                began = time.perf_counter()
                self.detect(noise, [(0, 0, width, width * shape[1] / shape[0])], shape, shape)
                took.append(time.perf_counter() - began)
            self.seconds[shape] = 1.15 * min(took)

    def affords(self, shape: Size, deadline: float) -> bool:
        return time.perf_counter() + 1.2 * self.seconds[shape] < deadline

    def detect(self, image: np.ndarray, views: Sequence[Box], cell: Size, shape: Size) -> list[list[Candidate]]:
        """One pass over a canvas with a cell for each view. Gives each view's faces, in the image's pixels."""
        began, columns = time.perf_counter(), shape[0] // cell[0]
        canvas = np.zeros((1, shape[1], shape[0], 3), np.uint8)
        placings = [
            _paste(image, view, canvas[0], index % columns * cell[0], index // columns * cell[1], cell)
            for index, view in enumerate(views)
        ]
        self._cpu.stopwatch.lap("search")
        [faces] = self._cpu.find(canvas, self._selection)
        answers = [_Answer(faces, (across, down), (left, top)) for across, left, down, top in placings]
        found: list[list[Candidate]] = [[] for _ in views]
        for number, (score, (x1, y1, x2, y2)) in enumerate(
            zip(faces.scores.tolist(), faces.boxes.tolist(), strict=True)
        ):
            column = int(min(max(x1 + x2, 0) / 2, shape[0] - 1)) // cell[0]
            row = int(min(max(y1 + y2, 0) / 2, shape[1] - 1)) // cell[1]
            if (index := row * columns + column) < len(views):
                across, left, down, top = placings[index]
                box = across * x1 + left, down * y1 + top, across * x2 + left, down * y2 + top
                found[index].append(Candidate(score, box, answers[index], number))
        if self._timed:
            self._learn(shape, time.perf_counter() - began)
        return found

    def _learn(self, shape: Size, took: float) -> None:
        # One stall must not price a shape out for good: it would then never be timed again.
        usual = self.seconds[shape]
        surprise = min(took, 1.5 * usual) - usual
        self.seconds[shape] += (0.25 if surprise > 0 else 0.03) * surprise  # so it follows the slow steps

    def decay_times(self) -> None:
        """So that a shape which grew too slow while the machine was busy is tried again in time."""
        for shape in self.seconds if self._timed else ():
            self.seconds[shape] *= 0.999


def _paste(image: np.ndarray, view: Box, canvas: np.ndarray, left: int, top: int, cell: Size) -> tuple[float, ...]:
    """Gives the way back from the canvas: a factor and an offset across, and the same down."""
    scale = cell[0] / (view[2] - view[0])
    x1, y1 = min(max(round(view[0]), 0), image.shape[1] - 1), min(max(round(view[1]), 0), image.shape[0] - 1)
    part = image[y1 : max(round(view[3]), y1 + 1), x1 : max(round(view[2]), x1 + 1)]
    x, y = (
        min(max(round((x1 - view[0]) * scale), 0), cell[0] - 1),
        min(max(round((y1 - view[1]) * scale), 0), cell[1] - 1),
    )
    width = min(max(round(part.shape[1] * scale), 1), cell[0] - x)
    height = min(max(round(part.shape[0] * scale), 1), cell[1] - y)
    x, y, across, down = x + left, y + top, part.shape[1] / width, part.shape[0] / height
    canvas[y : y + height, x : x + width] = shrunk(part, (width, height))
    return across, x1 - x * across, down, y1 - y * down
