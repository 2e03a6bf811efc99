"""The one cost model. The search weighs its questions with it, and `auto` asks it whether a dense pass fits."""

import math
from collections import deque
from collections.abc import Hashable

from trtface.backends.dense import DenseBackend
from trtface.constants import DEFAULT_SIZE
from trtface.geometry.passes import Size
from trtface.geometry.planner import plan_passes

# Work is counted in the seconds of a nominal machine. Only the ratios matter.
_A_CALL, _A_PIXEL, _A_RESIZED_PIXEL = 8e-4, 8e-9, 4e-10
_NEW_SIZE = 6  # VGA passes
_REMEMBERED_SIZES = 256
_LEARNING, _SHARED_LEARNING, _RELAXING = 0.03, 0.2, 0.005  # the weights of one time, and of one frame's hope
_HOPE = 0.9  # of a step's best pace so far
_MOST_SURPRISE = 1.5  # one stall must not price a step out


def pass_work(canvas: Size) -> float:
    return _A_CALL + _A_PIXEL * math.prod(canvas)


def dense_work(dense: DenseBackend, size: Size) -> float:
    passes = plan_passes(size, dense.coverage, dense.canvases)
    resizings = len({each.scaled for each in passes} - {size})
    return sum(pass_work(each.canvas) for each in passes) + resizings * _A_RESIZED_PIXEL * math.prod(size)


class SizesRun:
    """A runtime spends extra work on its first image of a size."""

    def __init__(self) -> None:
        self._sizes = deque([DEFAULT_SIZE], _REMEMBERED_SIZES)

    def setup_work(self, size: Size) -> float:
        return 0 if size in self._sizes else _NEW_SIZE * pass_work(DEFAULT_SIZE)

    def add(self, size: Size) -> bool:
        """True if it is new."""
        if new := size not in self._sizes:
            self._sizes.append(size)
        return new


class Pace:
    """The seconds that a unit of work takes on this machine now, for each kind of step."""

    def __init__(self) -> None:
        self._rates: dict[Hashable, float] = {}
        self._best: dict[Hashable, float] = {}
        # What every step takes beyond its rate: real frames have faces and are not in the cache, unlike a trial's.
        self._extra = 0.0

    def seconds(self, kind: Hashable, work: float) -> float:
        usual = work * self._rate(kind)
        return max(usual + self._extra, usual / 2)

    def start(self, kind: Hashable, work: float, took: float) -> None:
        """From trials, of which the quickest counts."""
        self._rates[kind] = self._best[kind] = min(took / work, self._best.get(kind, math.inf))

    def learn(self, kind: Hashable, work: float, took: float) -> None:
        usual, expected = self._rate(kind), self.seconds(kind, work)
        surprise = min(took, _MOST_SURPRISE * expected) - expected
        self._extra += _SHARED_LEARNING * surprise
        self._rates[kind] = usual + _LEARNING * surprise / work
        self._best[kind] = min(self._rates[kind], self._best.get(kind, usual))

    def relax(self) -> None:
        """Once a frame, so that a step which grew too slow while the machine was busy is tried again in time."""
        self._extra *= 1 - _RELAXING
        for kind, best in self._best.items():
            self._rates[kind] += _RELAXING * (_HOPE * best - self._rates[kind])

    def _rate(self, kind: Hashable) -> float:
        """A kind that has not been timed is taken to be as slow as the slowest."""
        return self._rates[kind] if kind in self._rates else max(self._rates.values())
