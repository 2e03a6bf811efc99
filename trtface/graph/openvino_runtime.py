"""The CPU runtime for x86, loaded with its telemetry off."""

import importlib.util
import math
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
import onnx

from trtface.constants import DEFAULT_SIZE
from trtface.geometry.passes import Size
from trtface.graph import qdq_styles

_MOST_FIXED, _MOST_PREPARED = 10, 18  # shapes, without and with being asked; each holds memory of its own
_PIXELS_WORTH_COMPILING = 30e6  # by then, running a shape uncompiled has cost as much as compiling it
_LEAST_PIXELS = 100_000  # what a small call's overhead is worth
_ANY_SHAPE = (-1, -1, -1, 3)
_Shape = tuple[int, ...]
_Compiled = tuple[Any, list[int]]  # a request, and the places of our outputs among its results


class OpenVino:
    name: ClassVar[str] = "OpenVINO"
    qdq_style: ClassVar[qdq_styles.QdqStyle] = qdq_styles.OPENVINO

    def __init__(
        self, graph: onnx.ModelProto, outputs: Sequence[str], threads: int | None, size: Size | None = None
    ) -> None:
        self._openvino, self._outputs = import_openvino(), outputs
        self._core = self._openvino.Core()
        self._model = self._channels_last(self._core.read_model(graph.SerializeToString()))
        # Left alone, it would drop to bfloat16 on CPUs that have it.
        self._settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        self._settings["INFERENCE_NUM_THREADS"] = threads or 0
        # Only fixed shapes would get these generated kernels, which round differently and are no faster.
        self._settings["SNIPPETS_MODE"] = "DISABLE"
        # It would keep kernels for every size of photo: 80 MB more on a mixed folder, to save a sixth of the time.
        self._settings["CPU_RUNTIME_CACHE_CAPACITY"] = "0"
        self._compiler = ThreadPoolExecutor(1)
        self._fixed: dict[_Shape, Future[_Compiled]] = {}
        self._pixels_run: Counter[_Shape] = Counter()
        # Compiling is a third of the start-up, and uses one core. The first must not be on the caller's thread: it
        # swaps that thread's signal stack, and closing two runtimes out of order would leave a freed one in place.
        self._any_size = None if size else self._compiler.submit(self._compile, _ANY_SHAPE)
        self.prepare([size or DEFAULT_SIZE])
        for compiled in filter(None, (self._any_size, *self._fixed.values())):
            compiled.result()

    def prepare(self, sizes: Iterable[Size], wait: bool = True) -> None:
        """A fixed shape runs up to a third faster, and costs nothing to switch to."""
        with ThreadPoolExecutor(2) if wait else nullcontext(self._compiler) as pool:
            for width, height in sizes:
                if self._may_fix(shape := (1, height, width, 3), _MOST_PREPARED):
                    self._fixed[shape] = pool.submit(self._compile, shape)

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        request, outputs = self._compiled_for(images.shape)
        request.set_input_tensor(self._openvino.Tensor(images, shared_memory=images.flags.writeable))
        results = request.infer(share_outputs=True).to_tuple()
        return [results[output].transpose(0, 3, 1, 2) for output in outputs]

    def _compiled_for(self, shape: _Shape) -> _Compiled:
        """A shape that keeps coming is compiled in the background, so no call waits for that."""
        if (fixed := self._fixed.get(shape)) and fixed.done():
            return fixed.result()
        if self._may_fix(shape, _MOST_FIXED):
            self._pixels_run[shape] += max(math.prod(shape[:3]), _LEAST_PIXELS)
            if self._pixels_run[shape] > _PIXELS_WORTH_COMPILING:
                self._fixed[shape] = self._compiler.submit(self._compile, shape)
        self._any_size = self._any_size or self._compiler.submit(self._compile, _ANY_SHAPE)
        return self._any_size.result()

    def _may_fix(self, shape: _Shape, most: int) -> bool:
        return shape not in self._fixed and len(self._fixed) < most

    def _compile(self, shape: _Shape) -> _Compiled:
        model = self._model.clone()
        model.reshape(list(shape))
        compiled = self._core.compile_model(model, "CPU", self._settings)
        return compiled.create_infer_request(), [
            compiled.outputs.index(compiled.output(name)) for name in self._outputs
        ]

    def _channels_last(self, model: Any) -> Any:
        """As it computes them. Its own transposition of an output takes a third of a pass at sizes such as 1024x768."""
        steps = self._openvino.preprocess.PrePostProcessor(model)
        for output in map(steps.output, self._outputs):
            output.model().set_layout(self._openvino.Layout("NCHW"))
            output.tensor().set_layout(self._openvino.Layout("NHWC"))
        return steps.build()


def import_openvino() -> ModuleType:
    # Importing OpenVINO sends an analytics event, unless its telemetry package cannot be imported.
    # Not every version of that package reads the opt-out variable.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return importlib.import_module("openvino")
