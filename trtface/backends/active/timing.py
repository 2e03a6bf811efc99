"""Which questions there is still time for. Only a search with a budget has this, so no other reads the clock."""

import math
import time
from collections.abc import Hashable

import numpy as np

from trtface.backends.active.choosing import DENSE, Chooser
from trtface.backends.active.costs import Pace
from trtface.backends.active.questions import Oracle, Question, View
from trtface.geometry.passes import Size

_OPENING_SHARE = 0.9  # of a budget: a real frame is slower than a trial, whose pixels are in the cache
_TRIAL_SIZE = (1920, 1080)
_LEEWAY = 1.05  # a deadline is set early, and an opening that is too small loses much
_TRIALS = 3
_TAKING_IN = 0.5  # calls: what choosing a question and taking in its faces add to a trial, which finds none


class Timing:
    def __init__(self, oracle: Oracle, budget: float) -> None:
        self._oracle, self._pace = oracle, Pace()
        image, sight = np.full((_TRIAL_SIZE[1], _TRIAL_SIZE[0], 3), 128, np.uint8), oracle.sight
        oracle.prepare(sight.canvases)
        for canvas in sight.canvases:
            self._try(image, canvas)
        oracle.prepare_openings(_OPENING_SHARE * budget / self._pace.seconds(sight.canvases[-1], 1))
        for canvas in oracle.openings:
            self._try(image, canvas)

    def canvases(self, deadline: float) -> list[Size]:
        left = deadline - time.perf_counter()
        return [each for each in self._oracle.sight.canvases if self._seconds(each) < left]

    def affords_dense(self, chooser: Chooser, deadline: float, first_of_size: bool = True) -> bool:
        work = chooser.dense_work + first_of_size * self._oracle.setup_work(chooser.poses.size)
        return time.perf_counter() + self._pace.seconds(DENSE, work) < deadline

    def opening(self, chooser: Chooser, deadline: float) -> Question:
        """The closest pass over the whole image that there is time for."""
        if self.affords_dense(chooser, deadline):
            return chooser.dense()
        left, canvases = (
            _LEEWAY * (deadline - time.perf_counter()),
            (*self._oracle.sight.canvases, *self._oracle.openings),
        )
        return chooser.opening([each for each in canvases if self._seconds(each) < left] or canvases[:1])

    def relax(self) -> None:
        self._pace.relax()

    def learn(self, kind: Hashable, work: float, took: float) -> None:
        self._pace.learn(kind, work, took)

    def _seconds(self, canvas: Size) -> float:
        return self._pace.seconds(canvas, self._oracle.work(canvas))

    def _try(self, image: np.ndarray, canvas: Size) -> None:
        scale = min(max(canvas[0] / _TRIAL_SIZE[0], canvas[1] / _TRIAL_SIZE[1]), 1)
        question = Question(canvas, [View.around(0, 0, scale, canvas, _TRIAL_SIZE)], self._oracle.work(canvas), 0)
        extra = _TAKING_IN * self._oracle.work((0, 0)) / question.work
        for _ in range(_TRIALS):
            began = time.perf_counter()
            self._oracle.answer(image, question, math.inf)
            self._pace.start(canvas, question.work, (time.perf_counter() - began) * (1 + extra))
