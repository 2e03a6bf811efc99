"""Ending a graph in the TensorRT plugin of cpp_plugins/, so that it outputs final boxes."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper

from trtface.geometry.anchors import MAX_LEVELS, Level
from trtface.geometry.postprocess import Selection
from trtface.graph.spec import PLUGIN_NAME, PLUGIN_OUTPUTS


def with_plugin(graph: onnx.ModelProto, levels: Sequence[Level], selection: Selection) -> onnx.ModelProto:
    table = [value for level in levels for value in (level.stride, level.size, level.backgrounds, level.split)]
    largest = float(np.finfo(np.float32).max)
    node = helper.make_node(
        PLUGIN_NAME,
        [level.name for level in levels],
        PLUGIN_OUTPUTS,
        "postprocess",
        levels=table + [0] * (4 * MAX_LEVELS - len(table)),
        min_logit=min(max(selection.min_logit, -largest), largest),
        iou=float(selection.nms_iou),
        margin=float(selection.nms_margin),
        max_candidates=selection.max_candidates,
        max_faces=selection.max_faces,
    )
    ended = onnx.ModelProto()
    ended.CopyFrom(graph)
    ended.graph.node.append(node)
    del ended.graph.output[:]
    shape: list[str | int] = ["batch", selection.max_faces, 4]
    kinds = (TensorProto.FLOAT, TensorProto.FLOAT, TensorProto.INT32)
    for index, (name, kind) in enumerate(zip(PLUGIN_OUTPUTS, kinds, strict=True)):
        ended.graph.output.append(helper.make_tensor_value_info(name, kind, shape[: 3 - index]))
    return ended
