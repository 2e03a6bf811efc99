"""Writing FP16 and INT8 into an FP32 graph, in the form that its runtime fuses best."""

from collections import Counter

import numpy as np
import onnx
from onnx import TensorProto

from trtface.errors import TrtfaceError
from trtface.graph.calibration import Calibration
from trtface.graph.qdq_styles import QdqStyle
from trtface.graph.writer import HALF_SCALES_OPSET, OPSET, GraphWriter, attributes_of, constants_of
from trtface.networks.layers import IMAGE

_KEEP_THEIR_RANGE = ("MaxPool", "AveragePool", "Resize")
_LEAST_SCALE = 1e-7
_PIXEL_RANGE = 255.1  # at a scale of exactly 1, OpenVINO drops the pair and runs the first layer in float


def to_fp16(graph: onnx.ModelProto) -> onnx.ModelProto:
    return _Rewrite(graph, QdqStyle(half=True), None).run()


def to_int8(graph: onnx.ModelProto, calibration: Calibration, qdq_style: QdqStyle) -> onnx.ModelProto:
    return _Rewrite(graph, qdq_style, calibration).run()


def convolutions(graph: onnx.ModelProto) -> list[str]:
    return [_layer(node) for node in graph.graph.node if node.op_type == "Conv"]


def count_precisions(graph: onnx.ModelProto) -> dict[str, int]:
    """Of its convolutions, told by their weights."""
    names = {TensorProto.FLOAT: "fp32", TensorProto.FLOAT16: "fp16"}
    floats = {each.name: names[each.data_type] for each in graph.graph.initializer if each.data_type in names}
    return dict(Counter(floats.get(node.input[1], "int8") for node in graph.graph.node if node.op_type == "Conv"))


def ranged_tensors(graph: onnx.ModelProto) -> list[str]:
    """The tensors that some Q/DQ style needs a range for."""
    nodes = graph.graph.node
    made = {node.output[0]: node for node in nodes}
    wanted = [node.output[0] for node in nodes if node.op_type == "Relu"]
    wanted += [node.input[0] for node in nodes if node.op_type in ("Conv", "Add")]
    wanted += [node.input[1] for node in nodes if node.op_type == "Add"]
    return list(dict.fromkeys(_range_owner(name, made).output[0] for name in wanted))


def _range_owner(tensor: str, made: dict[str, onnx.NodeProto]) -> onnx.NodeProto:
    node = made[tensor]
    while node.op_type in _KEEP_THEIR_RANGE:
        node = made[node.input[0]]
    return node


def _layer(convolution: onnx.NodeProto) -> str:
    return str(convolution.output[0].removesuffix("/conv"))


class _Rewrite:
    def __init__(self, graph: onnx.ModelProto, qdq_style: QdqStyle, calibration: Calibration | None) -> None:
        self.source, self.qdq_style, self.calibration = graph.graph, qdq_style, calibration
        self.constants = constants_of(graph)
        self.made = {node.output[0]: node for node in self.source.node}
        self.real = np.float16 if qdq_style.half else np.float32
        self.opset = HALF_SCALES_OPSET if qdq_style.half and calibration else OPSET
        self.writer = GraphWriter()
        self.quantised: dict[str, str] = {}

    def run(self) -> onnx.ModelProto:
        outputs = {each.name for each in self.source.output}
        for node in self.source.node:
            name, inputs, attributes = node.output[0], self._inputs(node), attributes_of(node)
            if node.op_type == "Cast" and self.qdq_style.half:
                attributes["to"] = TensorProto.FLOAT16
            if node.op_type.startswith("Reduce") and self.opset >= 18:
                inputs.append(self.writer.constant(f"{name}.axes", np.array(attributes.pop("axes"), np.int64)))
            if name in outputs and self.qdq_style.half:  # the kernels read FP32
                half = self.writer.node(node.op_type, inputs, f"{name}/half", **attributes)
                self.writer.node("Cast", [half], name, to=TensorProto.FLOAT)
            else:
                self.writer.node(node.op_type, inputs, name, **attributes)
        return self.writer.finish(self.source.name, list(self.source.output), self.opset)

    def _inputs(self, node: onnx.NodeProto) -> list[str]:
        first = node.input[0]
        if self._is_int8(node):
            return [self._pair(first), *self._parameters(*node.input)]
        # A pair between a convolution and its Add or ReLU would stop TensorRT and OpenVINO fusing them.
        if node.op_type == "Add" and self._is_int8(self.made[first]):
            return [self._pair(first) if self.qdq_style.every_output else first, self._pair(node.input[1])]
        if node.op_type in _KEEP_THEIR_RANGE and self._feeds_int8(node.output[0]):
            return [self._pair(first), *map(self._plain, node.input[1:])]
        # A second reader of the float tensor would stop its Q fusing into the layer that makes it.
        if node.op_type == "Shape" or (self.qdq_style.every_output and node.op_type in ("ReduceMax", "Div")):
            return [self._pair(name) if self._feeds_int8(name) else self._plain(name) for name in node.input]
        return [self._plain(name) for name in node.input]

    def _is_int8(self, node: onnx.NodeProto) -> bool:
        return node.op_type == "Conv" and bool(self.calibration and _layer(node) not in self.calibration.float_layers)

    def _feeds_int8(self, name: str) -> bool:
        return any(
            self._is_int8(self.made[node.input[0]] if node.op_type == "Add" else node)
            or (node.op_type in _KEEP_THEIR_RANGE and self._feeds_int8(node.output[0]))
            for node in self.source.node
            if name in node.input
        )

    def _plain(self, name: str) -> str:
        if name in self.constants:
            value = self.constants.pop(name)
            if abs(value).max() > np.finfo(self.real).max:
                raise TrtfaceError(f"The model's {name} is too large for FP16.", "Use --precision fp32.")
            self.writer.constant(name, value if name.endswith((".scales", ".groups")) else value.astype(self.real))
        return name

    def _pair(self, name: str) -> str:
        """The tensor after Q and DQ. All of its readers share one pair."""
        if name not in self.quantised:
            steps = self._steps(name, *self._scale_and_zero(name))
            integers = self.writer.node("QuantizeLinear", [name, *steps], f"{name}/q")
            self.quantised[name] = self.writer.node("DequantizeLinear", [integers, *steps], f"{name}/dq")
        return self.quantised[name]

    def _scale_and_zero(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        assert self.calibration
        origin = _range_owner(name, self.made)
        limit = _PIXEL_RANGE if origin.output[0] == IMAGE else self.calibration.range_of(origin.output[0])
        if not self.qdq_style.unsigned:
            return np.array(limit / 127), np.array(0, np.int8)
        if origin.op_type in ("Conv", "Sub", "Add"):
            return np.array(limit / 127), np.array(128, np.uint8)
        return np.array(limit / 255), np.array(0, np.uint8)

    def _parameters(self, source: str, weight: str, bias: str) -> list[str]:
        """Of an INT8 convolution."""
        scale = np.maximum(abs(self.constants[weight]).max(axis=(1, 2, 3)) / self.qdq_style.weight_limit, _LEAST_SCALE)
        if not self.qdq_style.integer_bias:
            return [self._weight(weight, scale.astype(self.real)), self._plain(bias)]
        values, source_scale = (
            self.constants[bias],
            np.float32(np.maximum(self._scale_and_zero(source)[0], _LEAST_SCALE)),
        )
        # A channel with hardly any weights may still have a bias, which must fit into int32.
        scale = np.maximum(scale, abs(values) / source_scale / 2**30).astype(np.float32)
        inputs = {
            bias: np.rint(values / (source_scale * scale)).astype(np.int32),
            f"{bias}.scale": source_scale * scale,
            f"{bias}.zero": np.zeros(len(scale), np.int32),
        }
        names = [self.writer.constant(name, value) for name, value in inputs.items()]
        return [self._weight(weight, scale), self.writer.node("DequantizeLinear", names, f"{bias}/dq", axis=0)]

    def _weight(self, name: str, scale: np.ndarray) -> str:
        weight = self.constants[name]
        step = scale.astype(np.float32)[:, None, None, None]
        rounded = _round_keeping_sums(weight / step).clip(-self.qdq_style.weight_limit, self.qdq_style.weight_limit)
        steps = self._steps(name, scale, np.zeros(len(scale), np.int8))
        if self.qdq_style.unsigned:
            integers = self.writer.constant(name, rounded.astype(np.int8))
        else:
            floats = self.writer.constant(name, (rounded * step).astype(self.real))
            integers = self.writer.node("QuantizeLinear", [floats, *steps], f"{name}/q", axis=0)
        return self.writer.node("DequantizeLinear", [integers, *steps], f"{name}/dq", axis=0)

    def _steps(self, name: str, scale: np.ndarray, zero: np.ndarray) -> list[str]:
        positive = np.asarray(np.maximum(scale, _LEAST_SCALE), self.real)
        return [self.writer.constant(f"{name}.scale", positive), self.writer.constant(f"{name}.zero", zero)]


def _round_keeping_sums(weight: np.ndarray) -> np.ndarray:
    """Round so that each kernel's sum is rounded too.

    Neighbouring inputs are alike and positive, so most of the output's error is the error in that sum.
    """
    exact = weight.reshape(-1, weight.shape[2] * weight.shape[3])
    low = np.floor(exact)
    fraction = exact - low
    rounded_up = np.rint(fraction.sum(axis=1, keepdims=True))
    rank = np.argsort(np.argsort(-fraction, axis=1), axis=1)
    return (low + (rank < rounded_up)).reshape(weight.shape)
