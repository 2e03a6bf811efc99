"""Reading the convolutional part of someone else's ONNX graph into our table of layers."""

from collections import Counter
from typing import Any

import numpy as np
import onnx
from msgspec.structs import replace
from onnx import helper, numpy_helper

from trtface.networks.layers import IMAGE, Add, AveragePool, Conv, GroupNorm, Layer, MaxPool, Upsample, Weights


class OnnxLayers:
    """Nodes that have no layer of ours are passed over, and so is all that depends on them.

    The caller looks up the tensors that it needs, so a graph of another kind ends in a KeyError or a ValueError.
    """

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        [image] = [each.name for each in graph.input if each.name not in self.constants]
        self.names = {image: IMAGE}  # from the graph's tensors to our layers
        self.layers: dict[str, Layer] = {}
        self.weights: Weights = {}
        self.strides = {IMAGE: 1}
        self._readers = Counter(name for node in graph.node if node.op_type != "Shape" for name in node.input)
        self.made = {node.output[0]: node for node in graph.node}
        for number, node in enumerate(graph.node):
            attributes = _attributes(node)
            if node.op_type == "Constant" and "value" in attributes:
                self.constants[node.output[0]] = numpy_helper.to_array(attributes["value"])
            elif node.op_type in ("Identity", "Unsqueeze") and node.input[0] in self.constants:
                self.constants[node.output[0]] = self.constants[node.input[0]]
            elif node.input and node.input[0] in self.names:
                self._translate(node, f"layer{number}", attributes)
            elif node.op_type == "Relu":
                self._group_norm(node, f"layer{number}")

    def add(self, layer: Layer, weight: np.ndarray | None = None, bias: np.ndarray | None = None) -> None:
        self.layers.pop(layer.name, None)  # a layer that gains an input moves behind it
        self.layers[layer.name] = layer
        stride = self.strides[layer.source]
        match layer:
            case Conv():
                stride *= layer.stride
            case MaxPool() | AveragePool():
                stride *= 2
            case Upsample():
                stride //= 2
        self.strides[layer.name] = stride
        if weight is not None and bias is not None:
            self.weights[f"{layer.name}.weight"] = weight.astype(np.float32)
            self.weights[f"{layer.name}.bias"] = bias.astype(np.float32)

    def needed_for(self, outputs: list[str]) -> tuple[tuple[Layer, ...], Weights]:
        needed = set(outputs)
        for layer in reversed(self.layers.values()):
            if layer.name in needed:
                needed |= {layer.source, getattr(layer, "plus", None) or layer.source}
        weights = {key: array for key, array in self.weights.items() if key.partition(".")[0] in needed}
        return tuple(layer for layer in self.layers.values() if layer.name in needed), weights

    def _translate(self, node: onnx.NodeProto, name: str, attributes: dict[str, Any]) -> None:
        source = self.names[node.input[0]]
        match node.op_type:
            case "Conv":
                weight = self.constants[node.input[1]]
                bias = self.constants[node.input[2]] if len(node.input) > 2 else np.zeros(len(weight))
                self.add(_conv(name, source, weight.shape, attributes), weight, bias)
            case "Relu" if conv := self._open_conv(node.input[0]):
                self.add(replace(conv, relu=True))
                name = conv.name
            case "BatchNormalization" if (conv := self._open_conv(node.input[0])) and not conv.plus:
                gain, shift, mean, variance = (self.constants[each] for each in node.input[1:])
                gain = gain / np.sqrt(variance + attributes.get("epsilon", 1e-5))
                name, weight, bias = conv.name, self.weights[f"{conv.name}.weight"], self.weights[f"{conv.name}.bias"]
                self.add(conv, weight * gain[:, None, None, None], (bias - mean) * gain + shift)
            case "Add" if node.input[1] in self.names:
                name = self._sum(name, *node.input)
            case "MaxPool" | "AveragePool" if _halves(attributes):
                kind = MaxPool if node.op_type == "MaxPool" else AveragePool
                self.add(kind(name, source, ceil=False))  # inputs are padded, so no side is odd
            case "Resize" | "Upsample" if attributes.get("mode", b"nearest") == b"nearest":
                self.add(Upsample(name, source))
            case "Identity":
                name = source
            case _:
                return
        self.names[node.output[0]] = name

    def _group_norm(self, relu: onnx.NodeProto, name: str) -> None:
        """PyTorch exports it as a chain of five nodes."""
        chain = [relu]
        for kind in ("Add", "Mul", "Reshape", "InstanceNormalization", "Reshape"):
            chain.append(self.made[chain[-1].input[0]])
            if chain[-1].op_type != kind:
                raise ValueError(f"it has a {chain[-1].op_type} node")
        _, add, multiply, _, norm, reshape = chain
        groups, epsilon = len(self.constants[norm.input[1]]), _attributes(norm).get("epsilon", 1e-5)
        gain, shift = (self.constants[each.input[1]].ravel() for each in (multiply, add))
        self.add(GroupNorm(name, self.names[reshape.input[0]], groups, epsilon), gain, shift)
        self.names[relu.output[0]] = name

    def _sum(self, name: str, first: str, second: str) -> str:
        if self.strides[self.names[first]] != self.strides[self.names[second]]:
            raise ValueError("it adds maps of different strides")
        for own, other in ((first, second), (second, first)):
            if (conv := self._open_conv(own)) and not conv.plus:
                self.add(replace(conv, plus=self.names[other]))
                return conv.name
        self.add(Add(name, self.names[first], self.names[second]))
        return name

    def _open_conv(self, tensor: str) -> Conv | None:
        """The convolution that makes this tensor, if its one reader can be fused into it."""
        layer = self.layers.get(self.names[tensor])
        return layer if isinstance(layer, Conv) and not layer.relu and self._readers[tensor] == 1 else None


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _conv(name: str, source: str, shape: tuple[int, ...], attributes: dict[str, Any]) -> Conv:
    channels, _, *kernels = shape
    # Each unpacking fails unless the two axes are alike.
    [kernel], [stride] = set(kernels), set(attributes.get("strides", [1]))
    [dilation], [padding] = set(attributes.get("dilations", [1])), set(attributes.get("pads", [0]))
    if 2 * padding != dilation * (kernel - 1):
        raise ValueError("a convolution does not keep its map's size")
    groups = attributes.get("group", 1)
    return Conv(name, source, channels, kernel, stride, batch_norm=False, relu=False, dilation=dilation, groups=groups)


def _halves(pool: dict[str, Any]) -> bool:
    return pool["kernel_shape"] == pool.get("strides") == [2, 2] and not any(pool.get("pads", ()))
