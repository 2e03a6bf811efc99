"""The CPU runtimes, behind one interface, each loaded with its telemetry off."""

import importlib.util
import platform
from collections.abc import Iterable, Sequence
from typing import ClassVar, Protocol

import numpy as np
import onnx

from trtface.concurrency import cores
from trtface.geometry.passes import Size
from trtface.graph import qdq_styles
from trtface.graph.onnxruntime_import import import_onnxruntime
from trtface.graph.openvino_runtime import OpenVino
from trtface.graph.spec import INPUT


class Runtime(Protocol):
    name: ClassVar[str]
    qdq_style: ClassVar[qdq_styles.QdqStyle]

    def __init__(
        self, graph: onnx.ModelProto, outputs: Sequence[str], threads: int | None, size: Size | None = None
    ) -> None:
        """`size` is the only one that will be run, one image at a time, if that is known."""

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        """Run uint8 (batch, height, width, 3). The results may be overwritten by the next call."""

    def prepare(self, sizes: Iterable[Size], wait: bool = True) -> None:
        """Single images of these sizes will come often. Without `wait`, it gets ready in the background."""


def native_runtime() -> type[Runtime]:
    """OpenVINO is the faster on x86, but on Arm it runs INT8 as float."""
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return OpenVino if x86 and importlib.util.find_spec("openvino") else OnnxRuntime


class OnnxRuntime:
    name: ClassVar[str] = "ONNX Runtime"
    qdq_style: ClassVar[qdq_styles.QdqStyle] = qdq_styles.ONNX_RUNTIME
    _fuse = True

    def __init__(
        self, graph: onnx.ModelProto, outputs: Sequence[str], threads: int | None, size: Size | None = None
    ) -> None:
        runtime = import_onnxruntime()
        options = runtime.SessionOptions()
        # Left to itself it may count offline cores too, and try to pin a thread to each.
        options.intra_op_num_threads = threads or cores()
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads cost a board power
        if not self._fuse:
            options.add_session_config_entry("session.disable_quant_qdq", "1")
        self._session = runtime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
        self._outputs = list(outputs)

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        return list(self._session.run(self._outputs, {INPUT: images}))

    def prepare(self, sizes: Iterable[Size], wait: bool = True) -> None:
        pass


class LiteralRuntime(OnnxRuntime):
    """Does a graph's arithmetic as written, with no integer kernels: for checking graphs meant for a GPU."""

    _fuse = False
