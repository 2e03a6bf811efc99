"""The dense pass on a CPU."""

import numpy as np

from trtface.geometry.passes import Size
from trtface.geometry.planner import Canvases
from trtface.geometry.postprocess import Scored, Selection, postprocess
from trtface.graph.emulation import with_fp16_rounding
from trtface.graph.model import Model
from trtface.graph.runtimes import LiteralRuntime, Runtime, native_runtime


class CpuBackend:
    name = "cpu"

    def __init__(self, model: Model, precision: str, selection: Selection, size: Size | None, threads: int | None):
        if precision == "auto":
            precision = "int8" if model.calibration and model.precision == "fp32" else model.precision
        runtime = native_runtime()
        graph = model.reduced(precision, runtime.dialect).graph
        if precision == "fp16" or model.precision != "fp32":  # a GPU's graph, run for its numbers and not for speed
            runtime, graph = LiteralRuntime, with_fp16_rounding(graph)
        self.precision = precision
        self.canvases = Canvases(model.spec.pad_to, size)
        self._levels, self._selection = model.spec.levels, selection
        self._run: Runtime = runtime(graph, [level.name for level in self._levels], threads)

    def __call__(self, canvas: np.ndarray) -> Scored:
        return postprocess([output[0] for output in self._run(canvas[None])], self._levels, self._selection)

    def close(self) -> None:
        del self._run
