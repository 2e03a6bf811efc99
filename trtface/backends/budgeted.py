"""`auto` with a budget: a whole pass for each frame that it fits, and the active search for the rest."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from trtface.backends.base import Backend, VideoState
from trtface.backends.dense import DenseBackend
from trtface.constants import DEFAULT_SIZE
from trtface.detections import Detections
from trtface.geometry.passes import Size
from trtface.geometry.planner import plan_passes
from trtface.pixels import Pixels

_HEADROOM = 0.75  # of the budget, that a pass may be expected to take: faces add to it
_NEW_SHAPE = 6  # what a runtime spends on its first image of a size, in VGA passes
_RESIZING = 0.05  # a source pixel's cost, in network pixels


class Budgeted:
    batch = lanes = 1

    def __init__(self, dense: DenseBackend, active: Backend, budget_ms: float, say: Callable[[str], None]) -> None:
        self._dense, self._active, self._budget, self._say = dense, active, budget_ms / 1e3, say
        self.precision, self.stopwatch = dense.precision, active.stopwatch
        dense.stopwatch = active.stopwatch
        self._rate, self._last_size, self._run = math.inf, DEFAULT_SIZE, {DEFAULT_SIZE}
        blank = [Pixels.of(np.zeros((DEFAULT_SIZE[1], DEFAULT_SIZE[0], 3), np.uint8))]
        for _ in range(5):
            began = time.perf_counter()
            dense(blank)
            self._rate = min(self._rate, (time.perf_counter() - began) / self._work(DEFAULT_SIZE))
        self.name = self._choose(DEFAULT_SIZE, announce=False).name

    def __call__(self, frames: Sequence[Pixels], videos: Sequence[VideoState | None] = ()) -> list[Detections]:
        found = []
        for index, frame in enumerate(frames):
            backend, began = self._dense if frame.device else self._choose(frame.size), time.perf_counter()
            found += backend([frame], videos[index : index + 1])
            if backend is self._dense and frame.size in self._run:  # as when another program takes the GPU
                rate = (time.perf_counter() - began) / self._work(frame.size)
                self._rate += 0.1 * (min(rate, 2 * self._rate) - self._rate)
            elif backend is self._dense:
                self._run = {*list(self._run)[-255:], frame.size}
            else:
                self._rate *= 0.9999  # so that the whole pass is tried again in time
            self.name, self._last_size = backend.name, frame.size
        return found

    def start_video(self) -> VideoState | None:
        return self._active.start_video()

    def expect(self, size: Size) -> None:
        self._last_size = size
        if self._choose(size, announce=False) is self._dense:
            self._dense.expect(size)

    def close(self) -> None:
        self._dense.close()
        self._active.close()

    def _choose(self, size: Size, announce: bool = True) -> Backend:
        # One slow frame is worth it for a size that keeps coming.
        first = size not in self._run and size != self._last_size and not self._dense.canvases.fixed
        expected = self._rate * (self._work(size) + first * _NEW_SHAPE * self._work(DEFAULT_SIZE))
        if expected <= _HEADROOM * self._budget:
            return self._dense
        if announce:
            self._say(f"Using the active backend where a whole pass does not fit in {1e3 * self._budget:g} ms.")
        return self._active

    def _work(self, size: Size) -> float:
        passes = plan_passes(size, self._dense.coverage, self._dense.canvases)
        return sum(math.prod(each.canvas) for each in passes) + _RESIZING * math.prod(size)
