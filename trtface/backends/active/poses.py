"""The places and sizes that a face can have in an image of one size: a grid of cells for each level.

Level 0 is the dense pass's scale, and each further level halves it. A face belongs to the coarsest level at which a
view would notice it. So a view settles a level outright, and asking the same question again gains nothing.
"""

import math

import cv2
import numpy as np

from trtface.backends.active.answers import SHOWN_SIZES
from trtface.backends.active.questions import Box, Sight
from trtface.geometry.passes import Size
from trtface.geometry.planner import Coverage

CELL = 32  # pixels at level 0, at most
_SMALL_FACES = 0.5  # before anything is seen, faces are as common as their size to the minus this
_SMALLEST = 0.5  # of a reliable face


def finest_scale(size: Size, reliable: float, coverage: Coverage) -> float:
    """At which the smallest face that is wanted is just found well."""
    return min(1, reliable / max(coverage.min_face, 1), (coverage.max_side or math.inf) / max(size))


class Poses:
    def __init__(self, size: Size, sight: Sight, coverage: Coverage) -> None:
        self.size, self.sight, self.coverage = size, sight, coverage
        self.finest = finest_scale(size, sight.reliable, coverage)
        levels = 1 + max(math.ceil(math.log2(max(size) * self.finest / sight.overview)), 0)
        self.scales = self.finest / 2.0 ** np.arange(levels)
        columns, rows = (math.ceil(side * self.finest / CELL) for side in size)
        self.shape, self.cell = (levels, rows, columns), (size[0] / columns, size[1] / rows)
        self.wanted = np.full((rows, columns), not coverage.zones, np.float32)  # the cells that touch a zone
        for zone in coverage.zones:
            self.wanted[self.cells_in(tuple(np.add(zone, 0.6 * np.outer((-1, 1), self.cell).ravel())))] = 1
        self._shown_sizes = sight.reliable * SHOWN_SIZES
        self._per_pixel, self._last_cell = 0.5 / np.array(self.cell), np.array([columns - 1, rows - 1])
        # Which levels a view at each level answers for.
        self.covers = np.triu(np.tri(levels, k=sight.octaves - 1, dtype=np.float32))
        self.prior = self._level_shares()[:, None, None] * self.wanted / max(self.wanted.sum(), 1)

    def at_size(self, table: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """One of the fitted answers, for faces that are shown at these sizes."""
        return np.interp(shown, self._shown_sizes, table)

    def level_of(self, scale: float) -> int:
        """The finest level that a view at this scale settles."""
        return min(math.ceil(math.log2(self.finest / scale) - 1e-6), len(self.scales) - 1)

    def level_chances(self, sides: np.ndarray) -> np.ndarray:
        """(levels, faces): where faces of these sizes belong."""
        noticed = self.at_size(
            self.sight.answers.noticed / self.sight.answers.noticed[-1], self.scales[:, None] * sides
        )
        noticed[0] = 1
        noticed[:-1] -= noticed[1:]
        return noticed

    def cells_of(self, boxes: np.ndarray) -> np.ndarray:
        """The number of the cell that holds each centre, in reading order."""
        places = ((boxes[:, :2] + boxes[:, 2:]) * self._per_pixel).astype(np.intp)
        places = np.minimum(np.maximum(places, 0), self._last_cell)
        return places[:, 1] * self.shape[2] + places[:, 0]

    def in_zones(self, boxes: np.ndarray) -> np.ndarray | bool:
        return self.wanted.ravel()[self.cells_of(boxes)] > 0 if self.coverage.zones else True

    def cells_in(self, box: Box) -> tuple[slice, slice]:
        """The rows and columns whose centres are inside."""
        left, top, right, bottom = (
            round(min(max(side, 0), self.size[axis % 2]) / self.cell[axis % 2]) for axis, side in enumerate(box)
        )
        return slice(top, bottom), slice(left, right)

    def scattered(self, boxes: np.ndarray, weights: np.ndarray, reach: int) -> np.ndarray:
        """A grid for each row of weights, with each box's weight shared among the cells within reach of it."""
        cells, side = self.cells_of(boxes), 2 * reach + 1
        grids = [np.bincount(cells, row, self.wanted.size).reshape(self.wanted.shape) for row in weights]
        return np.array([cv2.blur(grid, (side, side)) for grid in grids], np.float32) * self.wanted

    def _level_shares(self) -> np.ndarray:
        smallest = max(self.coverage.min_face, _SMALLEST * self.sight.reliable / self.finest)
        sides = np.geomspace(smallest, max(min(self.coverage.max_face, *self.size), smallest), 16)
        shares = self.level_chances(sides) @ sides**-_SMALL_FACES
        return np.asarray(shares / shares.sum(), np.float32)
