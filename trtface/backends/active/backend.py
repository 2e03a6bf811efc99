"""The active backend: an anytime search of each photo, and for a video only of what has changed."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from trtface.backends.active.network import CROP, NetworkSearch
from trtface.backends.active.search import Search
from trtface.backends.active.watch import Watch
from trtface.backends.choice import Wishes
from trtface.backends.cpu import CpuBackend
from trtface.backends.stopwatch import Stopwatch
from trtface.constants import BUNDLED_SEARCH
from trtface.detections import Detections
from trtface.errors import TrtfaceError, import_extra
from trtface.geometry.passes import Size
from trtface.pixels import Pixels

_AFTERWARDS = 2e-4  # seconds that merging and clipping take, once a search has stopped


class ActiveBackend:
    name = "active"
    batch = lanes = 1

    def __init__(self, open_cpu: Callable[[Sequence[Size]], CpuBackend], wishes: Wishes) -> None:
        if wishes.coverage.multi_scale:
            raise TrtfaceError("multi_scale is a test of whole passes. Drop it, or use the cpu or tensorrt backend.")
        self._budget, self._threshold = (wishes.budget_ms or math.inf) / 1e3, wishes.selection.threshold
        self._search: Search
        if wishes.oracle == "cascade" or wishes.search_model:
            if wishes.precision != "auto":
                raise TrtfaceError("The cascade oracle runs no network, so it has no precision. Leave that out.")
            import_extra("numba", "active")
            from trtface.backends.active.paper.model import SearchModel
            from trtface.backends.active.paper.search import PaperSearch

            self.precision, self.stopwatch = "fp32", Stopwatch()
            self._search = PaperSearch(SearchModel.load(Path(wishes.search_model or BUNDLED_SEARCH)), wishes.coverage)
        else:
            cpu = open_cpu([CROP])
            self.precision, self.stopwatch, self._search = (
                cpu.precision,
                cpu.stopwatch,
                NetworkSearch(cpu, self._budget),
            )
        self._lock = threading.Lock()

    def __call__(self, frames: Sequence[Pixels], memories: Sequence[dict[str, Any]] = ()) -> list[Detections]:
        with self._lock:
            return [self._find(frame, memories[index] if memories else None) for index, frame in enumerate(frames)]

    def expect(self, size: Size) -> None:
        """Its canvases are the same for every size."""

    def close(self) -> None:
        self._search.close()

    def _find(self, frame: Pixels, memory: dict[str, Any] | None) -> Detections:
        deadline, image = time.perf_counter() + self._budget - _AFTERWARDS, frame.bgr()
        if memory is None:
            faces = self._search.look(image, (0, 0, *frame.size), deadline, None)
        else:
            if "watch" not in memory or memory["watch"].size != frame.size:
                memory["watch"] = Watch(self._search, image, self._threshold)
            faces = memory["watch"](image, deadline)
        self.stopwatch.lap("search")
        return faces[faces.scores >= self._threshold] if len(faces) else faces
