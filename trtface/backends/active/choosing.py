"""Choosing the next question: the one whose expected gain most exceeds the price of its work.

A gain is counted in faces that would otherwise be reported wrongly or not at all, and a price in faces for a unit
of work. When no question pays, little is left to find.
"""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np

from trtface.backends.active import close_ups
from trtface.backends.active.candidates import longer_sides
from trtface.backends.active.poses import Poses
from trtface.backends.active.posterior import Posterior
from trtface.backends.active.questions import Oracle, Question, View
from trtface.geometry.passes import Size, enclosing, scale_size, scale_to_fit, window

DENSE: Size = (0, 0)  # stands for the canvas of the dense pass
_WASTE = 1.4  # windows overlap, and show cells that are not worth it
_CLOSE_UP_WORK = 0.05  # of a call's: cutting it out, and taking in its answer
_PROBE_SHARE = 0.1  # of the dense pass's work, at most
_LARGEST_CANVAS = 1920 * 1088
_ZONE_MARGIN = 64  # shown pixels, for the faces on a zone's edge
_MANY = 8  # candidates, from which one window may be cheaper than their close-ups


class Chooser:
    """For the images of one size."""

    def __init__(self, poses: Poses, oracle: Oracle) -> None:
        self.poses, self._oracle = poses, oracle
        self.dense_work, self._call_work = oracle.dense_work(poses.size), oracle.work((0, 0))
        pixel_work = oracle.work((1, 1)) - self._call_work
        self._cell_work = (_WASTE * pixel_work * math.prod(poses.cell) * poses.scales[:, None] ** 2).astype(np.float32)
        self._close_up_work = _CLOSE_UP_WORK * self._call_work
        self.canvases = (*poses.sight.canvases, *_half_scale_canvas(poses))
        self._cells_held = cache(self._count_cells_held)
        # Of equal windows the first in reading order wins, so that they tile the image with no slivers between.
        self._order = 1 - 1e-3 * np.add.outer(*(np.linspace(0, 1, side) for side in poses.shape[1:]))

    def opening(self, canvases: Sequence[Size]) -> Question:
        """The closest view of the whole image, or of all its zones, that one of these canvases holds."""
        poses, zones = self.poses, self.poses.coverage.zones
        box = window(enclosing(zones), _ZONE_MARGIN / poses.finest, poses.size) if zones else (0, 0, *poses.size)
        scales = {each: min(scale_to_fit((box[2] - box[0], box[3] - box[1]), each), poses.finest) for each in canvases}
        canvas = max(canvases, key=lambda each: (scales[each], -self._oracle.work(each)))
        view = View(box, scales[canvas])
        return Question(canvas, [view], self._oracle.work(canvas), np.inf)

    def probe(self) -> Question | None:
        """A small sample of a large photo at full scale. In a crowd it saves asking anything but the dense pass."""
        (width, height), canvas = self.poses.size, self.poses.sight.canvases[2]
        if (work := self._oracle.work(canvas)) > _PROBE_SHARE * self.dense_work or self.poses.coverage.zones:
            return None
        return Question(
            canvas, [View.around(width / 2, height / 2, self.poses.finest, canvas, self.poses.size)], work, 0
        )

    def dense(self, profit: float = np.inf) -> Question:
        return Question(DENSE, [], self.dense_work, profit)

    def best(self, posterior: Posterior, price: float, canvases: Sequence[Size], dense: bool) -> Question | None:
        """Among the questions on these canvases, and the dense pass if that is allowed. None if none pays."""
        stakes = posterior.candidates.notes["stake"]
        due = (stakes > price * self._close_up_work).nonzero()[0]
        grid = posterior.stakes.reshape(len(self._cell_work), -1)
        gains = self.poses.covers @ (self._with_candidates(grid, posterior, due) if len(due) >= _MANY else grid)
        # What each cell would bring, if windows could be cut to fit.
        profits = np.maximum(gains - price * self._cell_work, 0)
        by_level, call = profits.sum(axis=1), price * self._call_work
        questions = []
        if by_level.max() > call:
            profit = float(gains[0].sum()) - price * self.dense_work
            if dense and profit > 0 and profit >= float(profits.max(axis=0).sum()) - call:
                return self.dense(profit)
            for level in (-by_level).argsort().tolist():
                if by_level[level] > call and (question := self._window(gains[level], level, price, canvases)):
                    questions = [question]
                    break
        questions += self._close_ups(posterior, due, price, canvases) if len(due) else ()
        best = max(questions, key=lambda each: each.profit, default=None)
        return best if best and best.profit > 0 else None

    def _with_candidates(self, grid: np.ndarray, posterior: Posterior, due: np.ndarray) -> np.ndarray:
        """A window also settles the candidates that it shows well, unless it has just been asked."""
        poses, boxes = self.poses, posterior.candidates.faces.boxes[due]
        levels = np.log2(np.maximum(longer_sides(boxes) * poses.finest / poses.sight.reliable, 1)).astype(np.intp)
        places = np.minimum(levels, len(grid) - 1) * grid.shape[1] + poses.cells_of(boxes)
        stakes = np.bincount(places, posterior.candidates.notes["stake"][due], grid.size)
        return grid + np.float32(stakes.reshape(grid.shape)) * (grid > 0)

    def _close_ups(
        self, posterior: Posterior, due: np.ndarray, price: float, canvases: Sequence[Size]
    ) -> Iterator[Question]:
        """Of the candidates with the most at stake, on the canvas that pays best."""
        stakes = posterior.candidates.notes["stake"][due]
        if stakes.sum() <= price * self._oracle.work(canvases[0]):
            return
        boxes = posterior.candidates.faces.boxes[due]
        sides = close_ups.sides_to_show(boxes, posterior.candidates.notes["doubt"][due])
        slots = close_ups.slots_for(sides, self.poses)
        areas, least = slots**2, int(slots.min())
        order = (-stakes / areas).argsort(kind="stable")
        totals, filled, offers = stakes[order].cumsum().tolist(), areas[order].cumsum().tolist(), []
        for canvas in canvases:
            count = max(min(bisect(filled, canvas[0] * canvas[1]), (canvas[0] // least) * (canvas[1] // least)), 1)
            work = self._oracle.work(canvas) + count * self._close_up_work
            offers.append((totals[count - 1] - price * work, work, count, canvas))
        profit, work, count, canvas = max(offers)
        if profit > 0 and (views := close_ups.lay_out(boxes[order[:count]], sides[order[:count]], canvas, self.poses)):
            yield Question(canvas, list(views.values()), work, profit, due[order[list(views)]])

    def _window(self, gains: np.ndarray, level: int, price: float, canvases: Sequence[Size]) -> Question | None:
        """The canvas and the place at this level that pay best, if any pay."""
        poses, scale = self.poses, float(self.poses.scales[level])
        sums = cv2.integral(gains.reshape(poses.shape[1:]), sdepth=cv2.CV_64F)
        most, profit, best = float(sums[-1, -1]), 0.0, None
        for canvas in reversed(canvases):  # a smaller one gains no more than the last, which rules most of them out
            work, (columns, rows) = self._oracle.work(canvas), self._cells_held(canvas, scale)
            if min(columns, rows) < 1 or most - price * work <= profit:
                continue
            strips = sums[rows:] - sums[:-rows]
            held = strips[:, columns:] - strips[:, :-columns]
            if (most := cv2.minMaxLoc(held)[1]) - price * work > profit:
                profit, best = most - price * work, (canvas, work, held, columns, rows)
        if best is None:
            return None
        (canvas, work, held, columns, rows), (width, height) = best, poses.cell
        row, column = divmod(int((held * self._order[: len(held), : held.shape[1]]).argmax()), held.shape[1])
        view = View.around((column + columns / 2) * width, (row + rows / 2) * height, scale, canvas, poses.size)
        return Question(canvas, [view], work, profit)

    def _count_cells_held(self, canvas: Size, scale: float) -> list[int]:
        """Across and down."""
        poses = self.poses
        return [
            cells if length * scale <= side else int((side - 2 * poses.sight.margin) / (cell * scale))
            for side, length, cell, cells in zip(canvas, poses.size, poses.cell, poses.shape[:0:-1], strict=True)
        ]


def _half_scale_canvas(poses: Poses) -> list[Size]:
    """For the whole image at level 1, if that is too large for the fixed canvases and not for one pass."""
    width, height = (math.ceil(side / 32) * 32 for side in scale_size(poses.size, poses.finest / 2))
    useful = poses.sight.skims and math.prod(poses.sight.canvases[-1]) < width * height <= _LARGEST_CANVAS
    return [(width, height)] if useful and min(width, height) >= min(poses.sight.canvases[0]) else []
