"""A checkpoint as an FP32 ONNX graph: uint8 images of any batch and size in, raw output maps out."""

import numpy as np
import onnx
from onnx import TensorProto

from trtface.graph.spec import INPUT
from trtface.graph.writer import GraphWriter, float_map
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.layers import (
    BATCH_NORM_EPSILON,
    IMAGE,
    Add,
    AveragePool,
    Conv,
    GroupNorm,
    L2Norm,
    MaxPool,
    Upsample,
    Weights,
)

_NEAREST = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}


def export(checkpoint: Checkpoint) -> onnx.ModelProto:
    network, weights, graph = checkpoint.network, checkpoint.weights, GraphWriter()
    contract, normalisation = network.contract, network.contract.normalisation
    # TensorRT lets a uint8 input feed nothing but a Cast.
    floats = graph.node("Cast", [INPUT], "floats", to=TensorProto.FLOAT)
    image = graph.node("Transpose", [floats], IMAGE, perm=[0, 3, 1, 2])
    if any(normalisation.mean):  # it cannot be folded into a convolution that pads
        mean = np.array(normalisation.mean, np.float32).reshape(1, 3, 1, 1)
        image = graph.node("Sub", [image, graph.constant("centred.mean", mean)], "centred")
    gains = {layer.name: weights[f"{layer.name}.gain"] for layer in network.layers if isinstance(layer, L2Norm)}
    for layer in network.layers:
        name, source = layer.name, image if layer.source == IMAGE else layer.source
        match layer:
            case Conv():
                weight = weights[f"{name}.weight"]
                if source == image:
                    weight = (weight[:, ::-1] if normalisation.rgb else weight) * normalisation.scale
                elif source in gains:
                    weight = weight * gains[source][:, None, None]
                _conv(graph, layer, source, *without_batch_norm(layer, weight, weights))
            case Upsample(like=str(like)):
                graph.node("Resize", [source, "", "", graph.node("Shape", [like], f"{name}/sizes")], name, **_NEAREST)
            case Upsample():
                scales = graph.constant(f"{name}.scales", np.array([1, 1, 2, 2], np.float32))
                graph.node("Resize", [source, "", scales], name, **_NEAREST)
            case MaxPool() | AveragePool():
                kind = type(layer).__name__
                graph.node(kind, [source], name, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=int(layer.ceil))
            case Add():
                graph.node("Add", [source, layer.plus], name)
            case GroupNorm():
                _group_norm(graph, layer, weights)
            case L2Norm():
                _unit_length(graph, source, name)
    return graph.finish(network.name, [float_map(each.name, contract.map_channels(each)) for each in contract.levels])


def without_batch_norm(layer: Conv, weight: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    bias = weights[f"{layer.name}.bias"]
    if not layer.batch_norm:
        return weight, bias
    scale = weights[f"{layer.name}.gain"] / np.sqrt(weights[f"{layer.name}.variance"] + BATCH_NORM_EPSILON)
    return weight * scale[:, None, None, None], bias - weights[f"{layer.name}.mean"] * scale


def _conv(graph: GraphWriter, layer: Conv, source: str, weight: np.ndarray, bias: np.ndarray) -> None:
    name, (before, after) = layer.name, layer.pads
    x = graph.node(
        "Conv",
        [source, graph.constant(f"{name}.weight", weight), graph.constant(f"{name}.bias", bias)],
        f"{name}/conv" if layer.relu or layer.plus else name,
        kernel_shape=[layer.kernel] * 2,
        strides=[layer.stride] * 2,
        dilations=[layer.dilation] * 2,
        pads=[before, before, after, after],
        group=layer.groups,
    )
    if layer.plus:
        x = graph.node("Add", [x, layer.plus], f"{name}/sum" if layer.relu else name)
    if layer.relu:
        graph.node("Relu", [x], name)


def _group_norm(graph: GraphWriter, layer: GroupNorm, weights: Weights) -> None:
    name, ones = layer.name, np.ones(layer.groups, np.float32)
    shape = graph.constant(f"{name}.groups", np.array([0, layer.groups, -1], np.int64))
    plain = graph.constant(f"{name}.ones", ones), graph.constant(f"{name}.zeros", 0 * ones)
    x = graph.node("Reshape", [layer.source, shape], f"{name}/grouped")
    x = graph.node("InstanceNormalization", [x, *plain], f"{name}/normal", epsilon=layer.epsilon)
    x = graph.node("Reshape", [x, graph.node("Shape", [layer.source], f"{name}/shape")], f"{name}/maps")
    for kind, part in (("Mul", "weight"), ("Sub", "bias")):  # the precision rewrite takes an Add for a residual one
        value = weights[f"{name}.{part}"].reshape(1, -1, 1, 1) * (1 if kind == "Mul" else -1)
        x = graph.node(kind, [x, graph.constant(f"{name}.{part}", value)], f"{name}/{part}")
    graph.node("Relu", [x], name)


def _unit_length(graph: GraphWriter, x: str, name: str) -> None:
    """L2Norm, whose gain goes into the next convolution, in steps that are all safe in FP16.

    Squares overflow from 256 up, so each position is first divided by its largest channel. The floors
    are normal FP16 numbers, and change nothing unless the norm is under 1e-6, as on a black frame.
    """

    def at_least(value: str, floor: float) -> str:
        bound = graph.constant(f"{value}.floor", np.full((1, 1, 1, 1), floor, np.float32))
        return graph.node("Max", [value, bound], f"{value}_floored")

    peak = graph.node("ReduceMax", [x], f"{name}/peak", axes=[1])
    shrunk = graph.node("Div", [x, at_least(peak, 1e-4)], f"{name}/shrunk")
    length = graph.node("ReduceL2", [shrunk], f"{name}/length", axes=[1])
    graph.node("Div", [shrunk, at_least(length, 1e-2)], name)
