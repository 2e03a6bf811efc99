"""Showing parts of an image to the network, on canvases of a few fixed shapes whose times are known."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trtface.backends.active.search import Box, shrunk
from trtface.backends.cpu import CpuBackend
from trtface.geometry.passes import Size
from trtface.geometry.postprocess import Selection


class Face(NamedTuple):
    score: float
    x1: float
    y1: float
    x2: float
    y2: float

    @property
    def side(self) -> float:
        return max(self.x2 - self.x1, self.y2 - self.y1)

    def centred_in(self, box: Box, inset: float = 0) -> bool:
        x, y = (self.x1 + self.x2) / 2, (self.y1 + self.y2) / 2
        return box[0] + inset <= x <= box[2] - inset and box[1] + inset <= y <= box[3] - inset

    def is_whole_in(self, view: Box, margin: float, size: Size) -> bool:
        """Whether no edge of the view cuts it, other than the image's own."""
        near = (view[0] <= 0 or self.x1 > view[0] + margin) and (view[1] <= 0 or self.y1 > view[1] + margin)
        return near and all(view[2 + axis] >= size[axis] or self[3 + axis] < view[2 + axis] - margin for axis in (0, 1))


class Viewer:
    def __init__(self, cpu: CpuBackend, selection: Selection) -> None:
        self._cpu, self._selection = cpu, selection
        self.seconds: dict[Size, float] = {}  # what a step of each shape has been taking

    def prepare(self, shapes: Sequence[Size]) -> None:
        noise = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
        for shape in set(shapes) - self.seconds.keys():
            self._cpu.prepare(shape)
            self.seconds[shape], took = 1.0, []
            for _ in range(4):
                began = time.perf_counter()
                self.show(
                    noise,
                    [(0, 0, min(1920, 3 * shape[0]), min(1920, 3 * shape[0]) * shape[1] / shape[0])],
                    shape,
                    shape,
                )
                took.append(time.perf_counter() - began)
            self.seconds[shape] = 1.15 * min(took)

    def affords(self, shape: Size, deadline: float) -> bool:
        return time.perf_counter() + 1.2 * self.seconds[shape] < deadline

    def show(self, image: np.ndarray, views: Sequence[Box], cell: Size, shape: Size) -> list[list[Face]]:
        """One pass over a canvas with a cell for each view. Gives each view's faces, in the image's pixels."""
        began, canvas, columns = (
            time.perf_counter(),
            np.zeros((1, shape[1], shape[0], 3), np.uint8),
            shape[0] // cell[0],
        )
        placings = [
            _paste(image, view, canvas[0], index % columns * cell[0], index // columns * cell[1], cell)
            for index, view in enumerate(views)
        ]
        self._cpu.stopwatch.lap("search")
        ((boxes, scores),) = self._cpu.find(canvas, self._selection)
        found: list[list[Face]] = [[] for _ in views]
        for score, (x1, y1, x2, y2) in zip(scores.tolist(), boxes.tolist(), strict=True):
            column = int(min(max(x1 + x2, 0) / 2, shape[0] - 1)) // cell[0]
            row = int(min(max(y1 + y2, 0) / 2, shape[1] - 1)) // cell[1]
            if (index := row * columns + column) < len(views):
                across, left, down, top = placings[index]
                found[index].append(
                    Face(score, across * x1 + left, down * y1 + top, across * x2 + left, down * y2 + top)
                )
        # One stall must not price a shape out for good: it would then never be timed again.
        usual = self.seconds[shape]
        surprise = min(time.perf_counter() - began, 1.5 * usual) - usual
        self.seconds[shape] += (0.25 if surprise > 0 else 0.03) * surprise  # so it follows the slow steps
        return found

    def forgive(self) -> None:
        """So that a shape which grew too slow while the machine was busy is tried again in time."""
        for shape in self.seconds:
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
