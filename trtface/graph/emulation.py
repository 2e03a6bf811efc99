"""An FP16 graph on a CPU, with the rounding and overflow that a GPU would have.

CPU runtimes compute FP16 graphs in FP32 from end to end, which would hide what FP16 loses.
"""

import numpy as np
import onnx
from onnx import TensorProto

from trtface.graph.writer import GraphWriter, attributes_of, constants_of


def with_fp16_rounding(graph: onnx.ModelProto) -> onnx.ModelProto:
    """An FP32 graph in which each tensor that was FP16 passes through FP16."""
    writer, constants = GraphWriter(), constants_of(graph)
    for name, value in constants.items():
        writer.constant(name, value.astype(np.float32) if value.dtype == np.float16 else value)
    halves = {name for name, value in constants.items() if value.dtype == np.float16}
    for node in graph.graph.node:
        name, inputs = node.output[0], list(node.input)
        if node.op_type == "Cast":
            if attributes_of(node)["to"] == TensorProto.FLOAT16:
                halves.add(name)
            writer.node("Cast", inputs, name, to=TensorProto.FLOAT)
        elif node.op_type in ("Shape", "QuantizeLinear") or halves.isdisjoint(inputs):
            writer.copy(node, inputs, name)
        elif node.op_type in ("Conv", "Add", "Sub", "Div", "ReduceL2"):
            halves.add(name)
            half = writer.node(
                "Cast", [writer.copy(node, inputs, f"{name}/exact")], f"{name}/16", to=TensorProto.FLOAT16
            )
            writer.node("Cast", [half], name, to=TensorProto.FLOAT)
        else:  # the rest only pick values, or fuse into an integer convolution
            halves.add(writer.copy(node, inputs, name))
    return writer.finish(graph.graph.name, list(graph.graph.output), graph.opset_import[0].version)
