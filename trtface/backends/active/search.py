"""The search: ask the best question, update the posterior, and stop when none pays or time is up."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from trtface.backends.active.choosing import DENSE, Chooser
from trtface.backends.active.poses import Poses
from trtface.backends.active.posterior import Posterior
from trtface.backends.active.questions import Oracle, Question
from trtface.backends.active.timing import Timing
from trtface.backends.base import BackendOptions
from trtface.detections import Detections
from trtface.geometry.passes import Size, size_of

_FACES_A_PHOTO = 4.0
_PHOTO_PRICE = 1.8  # faces, for the work of a dense pass
_DEAREST_CALL = 0.1  # faces; so a small photo, where there is little to save, gets the dense pass
_ALWAYS_ALLOWED = 2  # of the smallest canvases, for a frame's first question: so any budget gets somewhere
_SPARE_TIME = 0.02  # what is left of the price when the time is there to be used


class Search:
    def __init__(self, oracle: Oracle, options: BackendOptions, budget: float) -> None:
        self.oracle, self.selection, self._options, self._budget = oracle, options.selection, options, budget
        self.watcher: Callable[[Question, Posterior], None] | None = None  # is told of each step, for pictures
        self.chooser = lru_cache(maxsize=8)(self._new_chooser)
        self._timing = Timing(oracle, budget) if budget < math.inf else None

    def find(self, image: np.ndarray, deadline: float) -> Detections:
        """The faces in a photo."""
        posterior, complete = self.begin(image, deadline, keeps_weak=False)
        return replace(posterior.faces(), complete=complete)

    def begin(self, image: np.ndarray, deadline: float, keeps_weak: bool) -> tuple[Posterior, bool]:
        """Search an image of which nothing is known. Also gives whether there was time to finish."""
        chooser, sight, opening = self.chooser(size_of(image)), self.oracle.sight, None
        posterior = Posterior(chooser.poses, self.selection, _FACES_A_PHOTO, self.oracle.landmarks, keeps_weak)
        price = min(_PHOTO_PRICE / chooser.dense_work, _DEAREST_CALL / self.oracle.work(sight.canvases[0]))
        if self._timing or not sight.skims:
            price *= _SPARE_TIME
        if sight.skims:
            opening = self._timing.opening(chooser, deadline) if self._timing else chooser.probe()
        complete = self.resume(image, posterior, price, deadline, opening)
        posterior.learns_crowding = False
        return posterior, complete

    def resume(
        self,
        image: np.ndarray,
        posterior: Posterior,
        price: float,
        deadline: float,
        question: Question | None = None,
        discount: float = 1,
    ) -> bool:
        """Ask this question, if there is one, and then every one that pays at the price times the discount.

        False if time ran out while one still paid at the full price.
        """
        chooser, timing, first = self.chooser(size_of(image)), self._timing, True
        everything = self.oracle.sight.canvases
        if timing:
            timing.relax()
        while True:
            canvases: Sequence[Size] = chooser.canvases
            began, dense = time.perf_counter(), True
            if timing and not question:
                canvases, dense = timing.canvases(deadline), timing.affords_dense(chooser, deadline)
            if first and not question and len(canvases) < _ALWAYS_ALLOWED:
                canvases = everything[:_ALWAYS_ALLOWED]
                question = chooser.best(posterior, price, canvases, False)
            elif canvases and not question:
                question = chooser.best(posterior, discount * price, canvases, dense)
            if not question:
                unhindered = len(canvases) >= len(everything)
                return unhindered or (bool(canvases) and not chooser.best(posterior, price, everything, True))
            work = question.work + (0 if question.views else self.oracle.setup_work(size_of(image)))
            if not self._ask(question, image, posterior, deadline):
                return False
            if timing:
                timing.learn(question.canvas, work, time.perf_counter() - began)
            if question.canvas == DENSE:
                return True
            question, first = None, False

    def expect(self, size: Size) -> None:
        deadline = time.perf_counter() + self._budget
        if not self._timing:
            self.oracle.prepare(self.chooser(size).canvases)
        if not self._timing or self._timing.affords_dense(self.chooser(size), deadline, first_of_size=False):
            self.oracle.expect(size)

    def _ask(self, question: Question, image: np.ndarray, posterior: Posterior, deadline: float) -> bool:
        """False if the answer was cut short."""
        if question.views:
            faces, shown_in = self.oracle.answer(image, question, deadline)
            posterior.update(question, faces, shown_in)
        else:
            posterior.replace_with(faces := self.oracle.dense(image, posterior.keeps_weak, deadline))
        if self.watcher:
            self.watcher(question, posterior)
        return faces.complete

    def _new_chooser(self, size: Size) -> Chooser:
        return Chooser(Poses(size, self.oracle.sight, self._options.coverage), self.oracle)
