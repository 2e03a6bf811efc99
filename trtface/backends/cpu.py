"""The dense pass on a CPU."""

import threading
from collections.abc import Iterable, Sequence

import numpy as np

from trtface.backends.dense import DenseBackend, FramePass
from trtface.detections import Detections
from trtface.errors import closed_error
from trtface.geometry.passes import Size, resize, size_of
from trtface.geometry.planner import Canvases, Coverage
from trtface.geometry.postprocess import Selection, postprocess
from trtface.graph.emulation import with_fp16_rounding
from trtface.graph.model import Model
from trtface.graph.runtimes import LiteralRuntime, Runtime, native_runtime


class CpuBackend(DenseBackend):
    name = "cpu"

    def __init__(
        self,
        model: Model,
        precision: str,
        selection: Selection,
        coverage: Coverage,
        size: Size | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(model.spec, selection, coverage, Canvases(model.spec.face_sizes, model.spec.pad_to, size))
        if precision == "auto":
            precision = "int8" if model.calibration and model.precision == "fp32" else model.precision
        runtime = native_runtime()
        graph = model.reduced(precision, runtime.qdq_style).graph
        if precision == "fp16" or model.precision != "fp32":  # a GPU's graph, run for its numbers and not for speed
            runtime, graph = LiteralRuntime, with_fp16_rounding(graph)
        self.precision = precision
        outputs = [level.name for level in model.spec.levels]
        self._network: Runtime | None = runtime(graph, outputs, threads, size)
        self._lock = threading.Lock()

    def run(self, passes: Sequence[FramePass], selection: Selection) -> list[Detections]:
        found, last = [], None
        for frame, plan in passes:
            if frame is not last:
                last, image = frame, frame.bgr()
                scaled = image
            if size_of(scaled) != plan.scaled:
                scaled = resize(image, plan.scaled)
            canvas = plan.render(scaled)
            self.stopwatch.lap("letterbox")
            found += self.find(canvas[None], selection)
        return found

    def prepare(self, canvases: Iterable[Size], wait: bool = True) -> None:
        with self._lock:
            if self._network:
                self._network.prepare(canvases, wait)

    def find(self, canvases: np.ndarray, selection: Selection) -> list[Detections]:
        """The faces in each of a contiguous batch."""
        with self._lock:
            if self._network is None:
                raise closed_error()
            maps = self._network(canvases)
            self.stopwatch.lap("network")
            found = [postprocess(each, self.contract, selection) for each in zip(*maps, strict=True)]
            self.stopwatch.lap("postprocess")
            return found

    def close(self) -> None:
        with self._lock:
            self._network = None
