"""SCRFD and YuNet, from the ONNX files that their makers publish.

Their backbones are copied layer for layer. Their heads' outputs are a linear function away from our maps, so that
function is folded into the last convolutions, and from then on they are models like ours.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import onnx
from msgspec.structs import replace

from trtface.contract import CENTRE_VARIANCE, LANDMARKS, SIZE_VARIANCE, Contract, FaceSizes, Level, Normalisation
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.layers import Conv, Network
from trtface.networks.onnx_layers import OnnxLayers

_STRIDES = [8, 16, 32]
_POINTS = 2 * LANDMARKS
_ONLY_REARRANGE = ("Reshape", "Transpose", "Squeeze", "Unsqueeze", "Identity")


@dataclass(frozen=True)
class _Head:
    """The convolution behind one of the graph's outputs."""

    conv: Conv
    weight: np.ndarray
    bias: np.ndarray
    sigmoid: bool


def import_graph(graph: onnx.GraphProto) -> Checkpoint:
    """Raises KeyError or ValueError for a graph of any other kind."""
    table, by_stride = OnnxLayers(graph), defaultdict(list)
    for output in graph.output:
        head = _head(output.name, table)
        by_stride[table.strides[head.conv.name]].append(head)
    if sorted(by_stride) != _STRIDES:
        raise ValueError("its outputs have other strides")
    heads = {stride: sorted(by_stride[stride], key=lambda head: head.conv.channels) for stride in _STRIDES}
    [shape] = {tuple((head.conv.channels, head.sigmoid) for head in each) for each in heads.values()}
    if shape == ((1, True), (1, True), (4, False), (_POINTS, False)):
        contract = _yunet(table, heads)
    elif shape in (((2, True), (8, False)), ((2, True), (8, False), (2 * _POINTS, False))):
        contract = _scrfd(table, heads, landmarks=len(shape) == 3)
    else:
        raise ValueError("its outputs have other shapes")
    layers, weights = table.needed_for([level.name for level in contract.levels])
    network = Network(contract, layers)
    if network.weight_shapes() != {name: array.shape for name, array in weights.items()}:
        raise ValueError("its layers do not fit each other")
    return Checkpoint(network, weights)


def _head(tensor: str, table: OnnxLayers) -> _Head:
    gain, sigmoid = 1.0, False
    while tensor not in table.names:
        node = table.made[tensor]
        if node.op_type == "Mul":  # SCRFD's learned scale of each level's distances
            gain *= table.constants[node.input[1]].item()
        elif node.op_type == "Sigmoid":
            sigmoid = True
        elif node.op_type not in _ONLY_REARRANGE:
            raise ValueError(f"it has a {node.op_type} node")
        tensor = node.input[0]
    conv = _plain_conv(table, table.names[tensor])
    weight, bias = (gain * table.weights[f"{conv.name}.{part}"].astype(float) for part in ("weight", "bias"))
    return _Head(conv, weight, bias, sigmoid)


def _plain_conv(table: OnnxLayers, name: str) -> Conv:
    conv = table.layers[name]
    if not isinstance(conv, Conv) or conv.relu or conv.plus:
        raise ValueError("an output does not come from a convolution")
    return conv


def _scrfd(table: OnnxLayers, heads: dict[int, list[_Head]], landmarks: bool) -> Contract:
    """Each cell has two anchors at its top left corner, and each gives its distances to the box's sides, in strides."""
    levels = []
    for (stride, own), smaller in zip(heads.items(), (16, 64, 256), strict=True):
        [_] = {(head.conv.source, head.conv.kernel, head.conv.groups) for head in own}
        for anchor, size in enumerate((smaller, 2 * smaller)):
            levels.append(level := Level(stride, size, name=f"anchors{size}"))
            shift, growth = stride / (CENTRE_VARIANCE * size), stride / (SIZE_VARIANCE * size)
            # Its rows are our channels. Its columns are the score, the four distances and the points.
            matrix = np.zeros((6 + _POINTS * landmarks, 5 + _POINTS * landmarks))
            matrix[:4, 1:5] = np.kron([[-shift / 2, shift / 2], [growth, growth]], np.eye(2))
            matrix[5, 0], matrix[6:, 5:] = 1, shift * np.eye(_POINTS * landmarks)
            constant = [-shift / 2] * 2 + [-1 / SIZE_VARIANCE] * 2 + [0, 0] + [-shift / 2] * (_POINTS * landmarks)
            weight = np.concatenate([np.split(head.weight, 2)[anchor] for head in own])
            bias = np.concatenate([np.split(head.bias, 2)[anchor] for head in own])
            conv = replace(own[0].conv, name=level.name, channels=len(matrix))
            table.add(conv, np.tensordot(matrix, weight, 1), matrix @ bias + constant)
    return Contract(
        network="scrfd",
        normalisation=Normalisation((127.5, 127.5, 127.5), 1 / 128, rgb=True),
        pad_to=32,
        any_size=False,
        levels=tuple(levels),
        landmarks=landmarks,
        box_sides="linear",
        threshold=0.5,
        nms_iou=0.4,
        nms_margin=1,
    )


def _yunet(table: OnnxLayers, heads: dict[int, list[_Head]]) -> Contract:
    """Each head is a 1x1 convolution and then a depthwise one, and counts in strides from its cell's corner."""
    levels = []
    for stride, (first_score, second_score, box, points) in heads.items():
        levels.append(level := Level(stride, 4 * stride))
        own = (box, first_score, second_score, points)
        mixers = [_plain_conv(table, head.conv.source) for head in own]
        [_] = {(mixer.source, mixer.kernel) for mixer in mixers}
        mixer = replace(mixers[0], name=f"mix{stride}", channels=6 + _POINTS)
        parts = ([table.weights[f"{each.name}.{part}"] for each in mixers] for part in ("weight", "bias"))
        table.add(mixer, *map(np.concatenate, parts))

        shift, counts = stride / (CENTRE_VARIANCE * level.size), (2, 2, 2, _POINTS)
        gain = np.repeat([shift, 1 / SIZE_VARIANCE, 1, shift], counts)
        constant = np.repeat([-0.5, math.log(stride / level.size), 0, -0.5], counts)
        weight, bias = np.concatenate([head.weight for head in own]), np.concatenate([head.bias for head in own])
        conv = replace(box.conv, name=level.name, source=mixer.name, channels=len(gain), groups=len(gain))
        table.add(conv, gain[:, None, None, None] * weight, gain * (bias + constant))
    return Contract(
        network="yunet",
        pad_to=32,
        any_size=False,
        levels=tuple(levels),
        landmarks=True,
        scoring="geometric-mean",
        threshold=0.6,
        hiding_threshold=0.3,
        nms_iou=0.45,
        face_sizes=FaceSizes(largest=300),
    )
