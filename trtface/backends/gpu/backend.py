"""The GPU backend: two lanes, so that one frame's upload overlaps another's inference."""

import queue
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, groupby

import numpy as np

from trtface.backends.dense import DenseBackend, FramePass
from trtface.backends.gpu.lane import Lane, Program
from trtface.constants import DEFAULT_SIZE
from trtface.detections import Detections
from trtface.engine.gpu import Gpu
from trtface.errors import closed_error
from trtface.geometry.passes import Size
from trtface.geometry.planner import LARGEST_CANVAS, Canvases, Coverage, plan_passes
from trtface.geometry.postprocess import Selection
from trtface.pixels import Pixels


class GpuBackend(DenseBackend):
    name = "tensorrt"
    lanes = 2

    def __init__(
        self, gpu: Gpu, program: Program, precision: str, selection: Selection, coverage: Coverage, canvases: Canvases
    ) -> None:
        super().__init__(program.contract, selection, coverage, canvases)
        self.precision, self.batch, self._gpu = precision, program.batch, gpu
        self._program = program
        self._made: list[Lane] = []
        self._idle: queue.LifoQueue[Lane] = queue.LifoQueue()
        self._permits = threading.Semaphore(self.lanes)
        self._lock = threading.Lock()
        self._release = weakref.finalize(self, _release, gpu, self._made, program)
        try:
            self._prepare(canvases.fixed or DEFAULT_SIZE, 1, [selection])  # CUDA and TensorRT load on first use
        except BaseException:
            self.close()
            raise

    @property
    def uses_graphs(self) -> bool:
        return all(lane.can_capture for lane in self._made)

    def expect(self, size: Size) -> None:
        self._prepare(size, self.lanes, [self.selection, self.video_selection])

    def run(self, passes: Sequence[FramePass], selection: Selection) -> list[Detections]:
        frames = [list(group) for _, group in groupby(passes, lambda each: each.frame)]
        found: list[Detections] = []
        with self._gpu.current(), self._lane() as lane:
            for start in range(0, len(frames), self.batch):
                together = [each for frame in frames[start : start + self.batch] for each in frame]
                batches = self._batches(together)
                results = lane.run(batches, selection.min_logit, self.stopwatch)
                by_pass = dict(zip(chain(*batches), results, strict=True))
                found += [by_pass[each] for each in together]
        if not self._program.ends_in_plugin:
            return found
        threshold = selection.threshold  # which may be above the one built into the plugin
        return [faces[faces.scores >= threshold] for faces in found]

    def close(self) -> None:
        with self._lock:
            if self._gpu.inherited:
                return
            for _ in range(self.lanes):  # calls under way finish first
                self._permits.acquire()
            self._release()
            self._permits.release(self.lanes)

    def _prepare(self, size: Size, lanes: int, selections: Sequence[Selection]) -> None:
        blank = Pixels.of(np.zeros((size[1], size[0], 3), np.uint8))
        batches = self._batches([FramePass(blank, each) for each in plan_passes(size, self.coverage, self.canvases)])
        # Under the lock, since two callers that each held one lane would wait for each other.
        with self._gpu.current(), self._lock, ExitStack() as held:
            for _ in range(lanes):
                lane = held.enter_context(self._lane())
                for selection in selections:
                    lane.prepare(batches, selection.min_logit)

    def _batches(self, passes: Sequence[FramePass]) -> list[list[FramePass]]:
        alike: dict[Size, list[FramePass]] = {}
        for each in passes:
            alike.setdefault(each.plan.canvas, []).append(each)
        return [group[at : at + self.batch] for group in alike.values() for at in range(0, len(group), self.batch)]

    @contextmanager
    def _lane(self) -> Iterator[Lane]:
        """The second is made for a video, or when two calls overlap, so single calls do not pay for its memory."""
        with self._permits:
            if not self._release.alive:
                raise closed_error()
            try:
                lane = self._idle.get_nowait()
            except queue.Empty:
                largest = self.canvases.fixed or (LARGEST_CANVAS, LARGEST_CANVAS)
                self._made.append(lane := Lane(self._gpu, self._program, self.selection, largest))
            try:
                yield lane
            finally:
                self._idle.put(lane)


def _release(gpu: Gpu, lanes: list[Lane], program: Program) -> None:
    """pycuda and TensorRT objects leak, or worse, unless they are dropped in their own context."""
    if not gpu.inherited:
        with gpu.current():
            while lanes:
                lanes.pop().close()
            program.release()
