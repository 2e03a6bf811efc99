"""The CPU runtimes, behind one interface, each loaded with its telemetry off."""

import importlib.util
import math
import os
import platform
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from types import ModuleType
from typing import Any, ClassVar, Protocol

import numpy as np
import onnx

from trtface.constants import DEFAULT_SIZE
from trtface.geometry.passes import Size
from trtface.graph import dialects
from trtface.graph.spec import INPUT

_MOST_FIXED = 10  # shapes; each holds memory of its own
_PIXELS_WORTH_COMPILING = 30e6  # by then, running a shape uncompiled has cost as much as compiling it
_LEAST_PIXELS = 100_000  # what a small call's overhead is worth
_ANY_SHAPE = (-1, -1, -1, 3)
_Shape = tuple[int, ...]
_Compiled = tuple[Any, list[Any]]  # a request, and its outputs


class Runtime(Protocol):
    name: ClassVar[str]
    dialect: ClassVar[dialects.Dialect]

    def __init__(
        self, graph: onnx.ModelProto, outputs: Sequence[str], threads: int | None, sizes: Sequence[Size] = ()
    ) -> None:
        """`sizes` are the only ones that will be run, one image at a time, if that is known."""

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        """Run uint8 (batch, height, width, 3). The results may be overwritten by the next call."""

    def prepare(self, size: Size) -> None:
        """Single images of this size will come often."""


def native_runtime() -> type[Runtime]:
    """OpenVINO is the faster on x86, but on Arm it runs INT8 as float."""
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return OpenVino if x86 and importlib.util.find_spec("openvino") else OnnxRuntime


class OnnxRuntime:
    name: ClassVar[str] = "ONNX Runtime"
    dialect: ClassVar[dialects.Dialect] = dialects.ONNX_RUNTIME
    _fuse = True

    def __init__(
        self, graph: onnx.ModelProto, outputs: Sequence[str], threads: int | None, sizes: Sequence[Size] = ()
    ) -> None:
        runtime = import_onnxruntime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads cost a board power
        if not self._fuse:
            options.add_session_config_entry("session.disable_quant_qdq", "1")
        self._session = runtime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
        self._outputs = list(outputs)

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        return list(self._session.run(self._outputs, {INPUT: images}))

    def prepare(self, size: Size) -> None:
        pass


class LiteralRuntime(OnnxRuntime):
    """Does a graph's arithmetic as written, with no integer kernels: for checking graphs meant for a GPU."""

    _fuse = False


class OpenVino:
    name: ClassVar[str] = "OpenVINO"
    dialect: ClassVar[dialects.Dialect] = dialects.OPENVINO

    def __init__(
        self, graph: onnx.ModelProto, outputs: Sequence[str], threads: int | None, sizes: Sequence[Size] = ()
    ) -> None:
        self._openvino, self._outputs = import_openvino(), outputs
        self._core = self._openvino.Core()
        self._model = self._channels_last(self._core.read_model(graph.SerializeToString()))
        # Left alone, it would drop to bfloat16 on CPUs that have it.
        self._settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        self._settings["INFERENCE_NUM_THREADS"] = threads or 0
        # Only fixed shapes would get these generated kernels, which round differently and are no faster.
        self._settings["SNIPPETS_MODE"] = "DISABLE"
        self._compiler = ThreadPoolExecutor(1)
        self._fixed: dict[_Shape, Future[_Compiled]] = {}
        self._pixels_run: Counter[_Shape] = Counter()
        # Compiling is a third of the start-up, and uses one core.
        self._any_size = None if sizes else self._compiler.submit(self._compile, _ANY_SHAPE)
        for size in sizes or [DEFAULT_SIZE]:
            self.prepare(size)
        if self._any_size:
            self._any_size.result()

    def prepare(self, size: Size) -> None:
        """A fixed shape runs up to a third faster, and costs nothing to switch to."""
        if self._may_fix(shape := (1, size[1], size[0], 3)):
            compiled: Future[_Compiled] = Future()
            compiled.set_result(self._compile(shape))
            self._fixed[shape] = compiled

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        request, outputs = self._compiled_for(images.shape)
        request.set_input_tensor(self._openvino.Tensor(images, shared_memory=images.flags.writeable))
        request.infer(share_outputs=True)
        return [request.get_tensor(output).data.transpose(0, 3, 1, 2) for output in outputs]

    def _compiled_for(self, shape: _Shape) -> _Compiled:
        """A shape that keeps coming is compiled in the background, so no call waits for that."""
        if (fixed := self._fixed.get(shape)) and fixed.done():
            return fixed.result()
        if self._may_fix(shape):
            self._pixels_run[shape] += max(math.prod(shape[:3]), _LEAST_PIXELS)
            if self._pixels_run[shape] > _PIXELS_WORTH_COMPILING:
                self._fixed[shape] = self._compiler.submit(self._compile, shape)
        self._any_size = self._any_size or self._compiler.submit(self._compile, _ANY_SHAPE)
        return self._any_size.result()

    def _may_fix(self, shape: _Shape) -> bool:
        return shape not in self._fixed and len(self._fixed) < _MOST_FIXED

    def _compile(self, shape: _Shape) -> _Compiled:
        model = self._model.clone()
        model.reshape(list(shape))
        compiled = self._core.compile_model(model, "CPU", self._settings)
        return compiled.create_infer_request(), [compiled.output(name) for name in self._outputs]

    def _channels_last(self, model: Any) -> Any:
        """As it computes them. Its own transposition of an output takes a third of a pass at sizes such as 1024x768."""
        steps = self._openvino.preprocess.PrePostProcessor(model)
        for output in map(steps.output, self._outputs):
            output.model().set_layout(self._openvino.Layout("NCHW"))
            output.tensor().set_layout(self._openvino.Layout("NHWC"))
        return steps.build()


def import_onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
    runtime = importlib.import_module("onnxruntime")
    runtime.disable_telemetry_events()
    return runtime


def import_openvino() -> ModuleType:
    # Importing OpenVINO sends an analytics event, unless its telemetry package cannot be imported.
    # Not every version of that package reads the opt-out variable.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return importlib.import_module("openvino")
