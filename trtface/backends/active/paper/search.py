"""The paper's search over a whole image: band by band from the largest faces, in tiles of a bounded size."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from trtface.backends.active.paper import loop
from trtface.backends.active.paper.cascade import Integrals
from trtface.backends.active.paper.edges import edge_integrals
from trtface.backends.active.paper.model import SearchModel
from trtface.backends.active.paper.poses import BAND, FIRST_SIZE, SIZES, SMALLEST
from trtface.backends.active.poses import finest_scale
from trtface.backends.active.questions import Box
from trtface.constants import CASCADE_NMS_IOU
from trtface.detections import Detections
from trtface.geometry.passes import Size, resize, scale_size, size_of
from trtface.geometry.planner import Coverage
from trtface.geometry.postprocess import merge

TILE = 768
LEFT_OVER = 0.001  # the search stops when the faces still expected are this share of those expected at first
_OVERLAP = int(SIZES[-1]) + 4
_STEPS_AT_ONCE = 100  # between looks at the clock
_HALF_SCORE_VOTES = 1.2 * loop.SURE_VOTES  # so that those votes just pass CASCADE_THRESHOLD


class GreyTile(NamedTuple):
    """A part of the image, at the scale of one band."""

    grey: np.ndarray
    origin: tuple[int, int]
    scale: float


class PaperSearch:
    def __init__(
        self, model: SearchModel, coverage: Coverage, nms_iou: float = CASCADE_NMS_IOU, traced: int = 0
    ) -> None:
        self._coverage, self._nms_iou, self.tables = coverage, nms_iou, model.tables()
        self._cascade = model.cascade.scaled(SIZES, TILE + 1)
        self._sums, self._squares = np.zeros((TILE + 1,) * 2, np.int32), np.zeros((TILE + 1,) * 2)
        self.tree = loop.Tree.empty(TILE, TILE, traced)
        self.left_over, self.calls = LEFT_OVER, 0
        self.search_image(np.zeros((32, 32, 3), np.uint8))  # numba compiles, or reads its cache

    def finest(self, size: Size) -> float:
        return finest_scale(size, SMALLEST, self._coverage)

    def search_image(self, image: np.ndarray, deadline: float = math.inf) -> Detections:
        size, found = size_of(image), []
        scales = [self.finest(size)]
        while SMALLEST * BAND / scales[0] <= min(*size, self._coverage.max_face):
            scales.insert(0, scales[0] / BAND)
        for scale, tile in [(each, tile) for each in scales for tile in _tiles(size, each)]:
            found.append(self.search_tile(view_of(image, tile, scale), deadline))
            if not found[-1].complete:
                break
        return merge(found, self._nms_iou)

    def search_tile(self, view: GreyTile, deadline: float = math.inf, thorough: bool = False) -> Detections:
        pauses = self.steps(view, _STEPS_AT_ONCE if deadline < math.inf else 1 << 30, 0 if thorough else self.left_over)
        late = any(time.perf_counter() > deadline for _ in pauses)
        self.calls += self.tree.counts[loop.CALLS]
        return merge([replace(Detections.empty(), complete=not late), self.found(view)], self._nms_iou)

    def steps(self, view: GreyTile, steps: int, left_over: float) -> Iterator[None]:
        """Search one view, pausing after this many steps and after each face. `tree` holds the state."""
        height, width = view.grey.shape
        self._sums[: height + 1, : width + 1], self._squares[: height + 1, : width + 1] = cv2.integral2(view.grey)
        image, edges = Integrals(self._sums.ravel(), self._squares.ravel(), width, height), edge_integrals(view.grey)
        wanted = SIZES[FIRST_SIZE[:-1]] <= self._coverage.max_face * view.scale
        loop.plant(self.tree, self.tables, image, wanted / len(wanted))
        enough = left_over * self.tree.left[0]
        while not loop.advance(self.tree, self.tables, self._cascade, image, edges, steps, enough):
            yield

    def found(self, view: GreyTile) -> Detections:
        faces = self.tree.faces[: self.tree.counts[loop.FACES]]
        corners = np.hstack([faces[:, :2] - faces[:, 2:3] / 2, faces[:, :2] + faces[:, 2:3] / 2])
        boxes = corners / view.scale + view.origin * 2
        return Detections(boxes.astype(np.float32), score_of(faces[:, 3]).astype(np.float32))


def view_of(image: np.ndarray, box: Box, scale: float) -> GreyTile:
    x1, y1 = (min(max(int(box[axis]), 0), image.shape[1 - axis] - 1) for axis in (0, 1))
    part = image[y1 : max(int(box[3]), y1 + 1), x1 : max(int(box[2]), x1 + 1)]
    return GreyTile(cv2.cvtColor(resize(part, scale_size(size_of(part), scale)), cv2.COLOR_BGR2GRAY), (x1, y1), scale)


def score_of(votes: np.ndarray) -> np.ndarray:
    return votes / (votes + _HALF_SCORE_VOTES)


def _tiles(size: Size, scale: float) -> list[Box]:
    """Overlapping tiles that cover an image, in reading order."""
    side, overlap = (TILE - 2) / scale, _OVERLAP / scale
    counts = (max(math.ceil((length - overlap) / (side - overlap) - 0.02), 1) for length in size)
    columns, rows = (np.linspace(0, length - side, count).tolist() for length, count in zip(size, counts, strict=True))
    return [(x, y, x + side, y + side) for y in rows for x in columns]
