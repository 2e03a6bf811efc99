"""`auto` with a budget: a whole pass for each frame that it fits, and the active search for the rest."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from trtface.backends.active.costs import Pace, SizesRun, dense_work
from trtface.backends.base import Backend, VideoState
from trtface.backends.dense import DenseBackend
from trtface.constants import DEFAULT_SIZE
from trtface.detections import Detections
from trtface.geometry.passes import Size
from trtface.pixels import Pixels

_HEADROOM = 0.8  # of the budget, that a pass may be expected to take: faces add to it
_TRIALS = 5
_DENSE = "dense"


class Budgeted:
    batch = lanes = 1

    def __init__(self, dense: DenseBackend, active: Backend, budget_ms: float, say: Callable[[str], None]) -> None:
        self._dense, self._active, self._budget, self._say = dense, active, budget_ms / 1e3, say
        self.precision, self.stopwatch = dense.precision, active.stopwatch
        dense.stopwatch = active.stopwatch
        self._pace, self._last_size, self._run = Pace(), DEFAULT_SIZE, SizesRun()
        blank = [Pixels.of(np.zeros((DEFAULT_SIZE[1], DEFAULT_SIZE[0], 3), np.uint8))]
        for _ in range(_TRIALS):
            began = time.perf_counter()
            dense(blank)
            self._pace.start(_DENSE, dense_work(dense, DEFAULT_SIZE), time.perf_counter() - began)
        self.name = self._choose(DEFAULT_SIZE, announce=False).name

    def __call__(self, frames: Sequence[Pixels], videos: Sequence[VideoState | None] = ()) -> list[Detections]:
        found = []
        for index, frame in enumerate(frames):
            backend, began = self._dense if frame.device else self._choose(frame.size), time.perf_counter()
            found += backend([frame], videos[index : index + 1])
            if backend is not self._dense:
                self._pace.relax()
            elif not self._run.add(frame.size):  # it slows down when another program takes the GPU
                self._pace.learn(_DENSE, dense_work(self._dense, frame.size), time.perf_counter() - began)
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
        settled = size == self._last_size or self._dense.canvases.fixed
        work = dense_work(self._dense, size) + (0 if settled else self._run.setup_work(size))
        if self._pace.seconds(_DENSE, work) <= _HEADROOM * self._budget:
            return self._dense
        if announce:
            self._say(f"Using the active backend where a whole pass does not fit in {1e3 * self._budget:g} ms.")
        return self._active
