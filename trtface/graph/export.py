"""A checkpoint as an FP32 ONNX graph: uint8 images of any batch and size in, raw output maps out."""

import numpy as np
import onnx
from onnx import TensorProto

from trtface.graph.spec import INPUT
from trtface.graph.writer import GraphWriter, float_map
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.layers import BATCH_NORM_EPSILON, IMAGE, Conv, L2Norm, MaxPool, SubtractMean, Upsample
from trtface.networks.published import Weights


def export(checkpoint: Checkpoint) -> onnx.ModelProto:
    network, weights, graph = checkpoint.network, checkpoint.weights, GraphWriter()
    # TensorRT lets a uint8 input feed nothing but a Cast.
    graph.node("Transpose", [graph.node("Cast", [INPUT], "floats", to=TensorProto.FLOAT)], IMAGE, perm=[0, 3, 1, 2])
    gains = {layer.name: weights[f"{layer.name}.gain"] for layer in network.layers if isinstance(layer, L2Norm)}
    for layer in network.layers:
        name, source = layer.name, layer.source
        match layer:
            case Conv():
                _conv(graph, layer, weights, gains.get(source))
            case Upsample():
                sizes = graph.node("Shape", [layer.like], f"{name}/sizes")
                nearest = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
                graph.node("Resize", [source, "", "", sizes], name, **nearest)
            case MaxPool():
                graph.node("MaxPool", [source], name, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=int(layer.ceil))
            case SubtractMean():
                mean = np.array(layer.mean, np.float32).reshape(1, 3, 1, 1)
                graph.node("Sub", [source, graph.constant(f"{name}.mean", mean)], name)
            case L2Norm():
                _unit_length(graph, source, name)
    return graph.finish(network.name, [float_map(level.name, level.map_channels) for level in network.levels])


def _conv(graph: GraphWriter, layer: Conv, weights: Weights, input_gain: np.ndarray | None) -> None:
    name = layer.name
    weight, bias = weights[f"{name}.weight"] * layer.weight_scale, weights[f"{name}.bias"]
    if layer.batch_norm:
        scale = weights[f"{name}.gain"] / np.sqrt(weights[f"{name}.variance"] + BATCH_NORM_EPSILON)
        weight, bias = weight * scale[:, None, None, None], bias - weights[f"{name}.mean"] * scale
    if input_gain is not None:
        weight = weight * input_gain[:, None, None]
    before, after = layer.pads
    x = graph.node(
        "Conv",
        [layer.source, graph.constant(f"{name}.weight", weight), graph.constant(f"{name}.bias", bias)],
        f"{name}/conv" if layer.relu else name,
        kernel_shape=[layer.kernel] * 2,
        strides=[layer.stride] * 2,
        dilations=[layer.dilation] * 2,
        pads=[before, before, after, after],
    )
    if layer.plus:
        x = graph.node("Add", [x, layer.plus], f"{name}/sum")
    if layer.relu:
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
