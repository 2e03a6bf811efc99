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
from trtface.backends.active.search import Box, Prior, lattice, shrunk
from trtface.constants import CASCADE_NMS_IOU
from trtface.detections import Detections
from trtface.geometry.passes import resize, scale_size, size_of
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
    landmarks = False

    def __init__(
        self, model: SearchModel, coverage: Coverage, nms_iou: float = CASCADE_NMS_IOU, traced: int = 0
    ) -> None:
        self._coverage, self._nms_iou, self.tables = coverage, nms_iou, model.tables()
        self.scale = min(1, SMALLEST / max(coverage.min_face, 1))
        self._cascade = model.cascade.scaled(SIZES, TILE + 1)
        self._sums, self._squares = np.zeros((TILE + 1,) * 2, np.int32), np.zeros((TILE + 1,) * 2)
        self.tree = loop.Tree.empty(TILE, TILE, traced)
        self.left_over, self.calls = LEFT_OVER, 0
        self._seconds_a_pixel = 0.0  # of making a tile ready
        noise = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
        for _ in range(2):  # numba compiles, or reads its cache
            self._seconds_a_pixel = 0.0
            self._search(noise, (0, 0, 96, 96), [1], math.inf, None)

    def look(self, image: np.ndarray, region: Box, deadline: float, prior: Prior | None) -> Detections:
        longest, size = self._coverage.max_side, size_of(image)
        scales = [min(self.scale, longest / max(size)) if longest else self.scale]
        while SMALLEST * BAND / scales[0] <= min(*size, self._coverage.max_face):
            scales.insert(0, scales[0] / BAND)
        if prior and prior.resumed:
            scales = scales[-1:]
        if prior:  # a face may reach beyond what has changed
            margin = 0.25 * max(region[2] - region[0], region[3] - region[1]) + SMALLEST / self.scale
            region = _clipped(np.add(region, (-margin, -margin, margin, margin)), image)
        return self._search(image, region, scales, deadline, prior)

    def recheck(self, image: np.ndarray, boxes: np.ndarray, deadline: float) -> tuple[Detections, int]:
        found = []
        for box in boxes:
            side = float((box[2:] - box[:2]).max())
            region = _clipped(box + 0.4 * side * np.array([-1, -1, 1, 1]), image)
            faces = self._search(image, region, [min(1, 1.3 * SMALLEST / side)], deadline, None, thorough=True)
            if not faces.complete:
                break
            found.append(faces)
        return self._merged(found, len(found) == len(boxes)), len(found)

    def close(self) -> None:
        pass

    def steps(self, view: GreyTile, steps: int, left_over: float) -> Iterator[None]:
        """Search one view, pausing after this many steps and after each face. `tree` holds the state."""
        began, (height, width) = time.perf_counter(), view.grey.shape
        self._sums[: height + 1, : width + 1], self._squares[: height + 1, : width + 1] = cv2.integral2(view.grey)
        image, edges = Integrals(self._sums.ravel(), self._squares.ravel(), width, height), edge_integrals(view.grey)
        wanted = SIZES[FIRST_SIZE[:-1]] <= self._coverage.max_face * view.scale
        loop.plant(self.tree, self.tables, image, wanted / len(wanted))
        took, usual = (time.perf_counter() - began) / (view.grey.size + 4000), self._seconds_a_pixel
        self._seconds_a_pixel = usual + 0.1 * (min(took, 1.5 * usual) - usual) if usual else took
        enough = left_over * self.tree.left[0]
        while not loop.advance(self.tree, self.tables, self._cascade, image, edges, steps, enough):
            yield

    def found(self, view: GreyTile) -> Detections:
        faces = self.tree.faces[: self.tree.counts[loop.FACES]]
        corners = np.hstack([faces[:, :2] - faces[:, 2:3] / 2, faces[:, :2] + faces[:, 2:3] / 2])
        boxes = corners / view.scale + view.origin * 2
        return Detections(boxes.astype(np.float32), score_of(faces[:, 3]).astype(np.float32))

    def _merged(self, found: list[Detections], complete: bool) -> Detections:
        return merge([replace(Detections.empty(), complete=complete), *found], self._nms_iou)

    def _search(
        self,
        image: np.ndarray,
        region: Box,
        scales: list[float],
        deadline: float,
        prior: Prior | None,
        thorough: bool = False,
    ) -> Detections:
        found: list[Detections] = []
        for scale in scales:
            # A short budget gets small tiles, since a whole tile is made ready before any of it is searched.
            room = (deadline - time.perf_counter()) / max(10 * self._seconds_a_pixel, 1e-12)
            side = min(max(math.sqrt(max(room, 0)), 2 * _OVERLAP), TILE - 2) / scale
            tiles = lattice(region, side, side, _OVERLAP / scale)
            if prior:
                tiles = [tile for tile in tiles if prior.part(tile).max(initial=0) >= 1]
                tiles.sort(key=lambda tile: -prior.part(tile).max())
            for tile in tiles:
                pixels = (tile[2] - tile[0]) * (tile[3] - tile[1]) * scale**2 + 4000
                if time.perf_counter() + 2 * self._seconds_a_pixel * pixels > deadline:
                    return self._merged(found, complete=False)
                view = view_of(image, tile, scale, quick=deadline < math.inf)
                pauses = self.steps(
                    view, _STEPS_AT_ONCE if deadline < math.inf else 1 << 30, 0 if thorough else self.left_over
                )
                late = any(time.perf_counter() > deadline for _ in pauses)
                found.append(self.found(view))
                self.calls += self.tree.counts[loop.CALLS]
                if late:
                    return self._merged(found, complete=False)
                if prior and scale == scales[-1]:
                    prior.part(tile)[:] = 0
        return self._merged(found, complete=True)


def view_of(image: np.ndarray, box: Box, scale: float, quick: bool = False) -> GreyTile:
    x1, y1 = (min(int(box[axis]), image.shape[1 - axis] - 1) for axis in (0, 1))
    part = image[y1 : max(int(box[3]), y1 + 1), x1 : max(int(box[2]), x1 + 1)]
    size = scale_size(size_of(part), scale)
    return GreyTile(cv2.cvtColor((shrunk if quick else resize)(part, size), cv2.COLOR_BGR2GRAY), (x1, y1), scale)


def score_of(votes: np.ndarray) -> np.ndarray:
    return votes / (votes + _HALF_SCORE_VOTES)


def _clipped(box: np.ndarray, image: np.ndarray) -> Box:
    x1, y1, x2, y2 = np.clip(box, 0, size_of(image) * 2).tolist()
    return x1, y1, x2, y2
