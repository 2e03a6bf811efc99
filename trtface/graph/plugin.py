"""Ending a graph in the TensorRT plugin of cpp_plugins/, so that it outputs final boxes."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from trtface.contract import LANDMARKS, MAX_LEVELS, Contract
from trtface.geometry.postprocess import Selection
from trtface.graph.spec import PLUGIN_NAME, PLUGIN_VERSION, plugin_outputs


def with_plugin(graph: onnx.ModelProto, contract: Contract, selection: Selection) -> onnx.ModelProto:
    levels, outputs = contract.levels, plugin_outputs(contract)
    table = [value for level in levels for value in (level.stride, level.size, level.backgrounds, level.split)]
    largest = float(np.finfo(np.float32).max)
    node = helper.make_node(
        PLUGIN_NAME,
        [level.name for level in levels],
        outputs,
        "postprocess",
        plugin_version=PLUGIN_VERSION,
        decoding=contract.decoding_flags,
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
    declare_final_outputs(ended.graph, contract, "batch", selection.max_faces)
    return ended


def declare_final_outputs(graph: onnx.GraphProto, contract: Contract, batch: str | int, max_faces: int) -> None:
    faces = [batch, max_faces]
    shapes = {"boxes": [*faces, 4], "scores": faces, "counts": faces[:1], "landmarks": [*faces, LANDMARKS, 2]}
    for name in plugin_outputs(contract):
        kind = TensorProto.INT32 if name == "counts" else TensorProto.FLOAT
        graph.output.append(helper.make_tensor_value_info(name, kind, shapes[name]))
