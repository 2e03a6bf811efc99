"""The GPU backend: two lanes, so that one frame's upload overlaps another's inference."""

import queue
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

import numpy as np

from trtface.backends.dense import DenseBackend, FramePass
from trtface.backends.gpu.lane import Lane, Program
from trtface.constants import DEFAULT_SIZE
from trtface.detections import Detections
from trtface.engine.gpu import Gpu
from trtface.errors import closed_error
from trtface.geometry.passes import Pass
from trtface.geometry.planner import LARGEST_CANVAS, Canvases, Coverage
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
        size = canvases.fixed or DEFAULT_SIZE
        blank = Pixels.of(np.zeros((size[1], size[0], 3), np.uint8))
        try:
            for _ in range(2):  # CUDA and TensorRT finish loading on first use, and the second records the graph
                self.run([FramePass(blank, Pass(size, size))])
        except BaseException:
            self.close()
            raise

    @property
    def uses_graphs(self) -> bool:
        return all(lane.can_capture for lane in self._made)

    def run(self, passes: Sequence[FramePass]) -> list[Detections]:
        alike = [list(group) for _, group in groupby(passes, lambda each: each.plan.canvas)]
        batches = [group[start : start + self.batch] for group in alike for start in range(0, len(group), self.batch)]
        with self._gpu.current(), self._lane() as lane:
            found = lane.run(batches, self.stopwatch)
        if not self._program.ends_in_plugin:
            return found
        threshold = self.selection.threshold  # which may be above the one built into the plugin
        return [faces[faces.scores >= threshold] for faces in found]

    def close(self) -> None:
        with self._lock:
            if self._gpu.inherited:
                return
            for _ in range(self.lanes):  # calls under way finish first
                self._permits.acquire()
            self._release()
            self._permits.release(self.lanes)

    @contextmanager
    def _lane(self) -> Iterator[Lane]:
        """The second is made when two calls first overlap, so that single calls do not pay for its memory."""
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
