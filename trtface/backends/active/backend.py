"""The active backend: an anytime search of each photo, and for a video only of what has changed."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from trtface.backends.active.answers import CLOSE_UP_SIDES, Answers
from trtface.backends.active.network import NetworkOracle
from trtface.backends.active.questions import Oracle
from trtface.backends.active.search import Search
from trtface.backends.active.video import VideoSearch
from trtface.backends.base import BackendOptions, VideoState
from trtface.backends.cpu import CpuBackend
from trtface.backends.stopwatch import Stopwatch
from trtface.constants import BUNDLED_ANSWERS, BUNDLED_MODEL, BUNDLED_SEARCH
from trtface.detections import Detections
from trtface.errors import TrtfaceError, import_extra
from trtface.geometry.passes import Size
from trtface.pixels import Pixels

_AFTERWARDS = 1e-4  # seconds that merging and clipping take, once a search has stopped


class ActiveBackend:
    name = "active"
    batch = lanes = 1

    def __init__(self, open_cpu: Callable[[], CpuBackend], options: BackendOptions) -> None:
        if options.coverage.multi_scale:
            raise TrtfaceError("multi_scale is a test of whole passes.", "Drop it, or use the cpu or tensorrt backend.")
        self._budget = (options.budget_ms or math.inf) / 1e3
        oracle: Oracle
        if options.cascade:
            if options.precision != "auto":
                raise TrtfaceError("The cascade oracle runs no network, so it has no precision.", "Leave that out.")
            import_extra("numba", "active")
            from trtface.backends.active.paper.model import SearchModel
            from trtface.backends.active.paper.oracle import CascadeOracle
            from trtface.backends.active.paper.search import PaperSearch

            self.precision, self.stopwatch = "fp32", Stopwatch()
            model = SearchModel.load(Path(options.search_model or BUNDLED_SEARCH))
            oracle = CascadeOracle(PaperSearch(model, options.coverage, options.selection.nms_iou))
        else:
            answers, cpu = Answers.load(Path(options.search_model or BUNDLED_ANSWERS)), open_cpu()
            if not options.search_model and cpu.contract.network != BUNDLED_MODEL:  # it may need more context
                answers = answers._replace(least_close_up=CLOSE_UP_SIDES[-1])
            self.precision, self.stopwatch = cpu.precision, cpu.stopwatch
            oracle = NetworkOracle(cpu, answers)
        self.search = Search(oracle, options, self._budget)
        self._lock = threading.Lock()

    def __call__(self, frames: Sequence[Pixels], videos: Sequence[VideoState | None] = ()) -> list[Detections]:
        with self._lock:
            return [self._find(frame, videos[index] if videos else None) for index, frame in enumerate(frames)]

    def start_video(self) -> VideoState:
        return VideoSearch(self.search)

    def expect(self, size: Size) -> None:
        with self._lock:
            self.search.expect(size)

    def close(self) -> None:
        self.search.oracle.close()

    def _find(self, frame: Pixels, video: VideoState | None) -> Detections:
        deadline, image = time.perf_counter() + self._budget - _AFTERWARDS, frame.bgr()
        faces = (video or self.search).find(image, deadline)
        self.stopwatch.lap("search")
        return faces[np.arange(len(faces))]  # a copy, since a video keeps its own
