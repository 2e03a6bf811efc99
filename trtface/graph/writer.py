"""A small helper for writing ONNX graphs node by node."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from trtface.graph.spec import INPUT

OPSET = 17  # the newest that TensorRT 8.6 takes
HALF_SCALES_OPSET = 19  # the first in which Q/DQ scales may be FP16
_IR_VERSIONS = {OPSET: 8, HALF_SCALES_OPSET: 9}


class GraphWriter:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, name: str, value: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(value, name))
        return name

    def node(self, kind: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self._nodes.append(helper.make_node(kind, inputs, [output], output, **attributes))
        return output

    def copy(self, node: onnx.NodeProto, inputs: list[str], output: str) -> str:
        return self.node(node.op_type, inputs, output, **attributes_of(node))

    def finish(self, name: str, outputs: list[onnx.ValueInfoProto], opset: int = OPSET) -> onnx.ModelProto:
        image = helper.make_tensor_value_info(INPUT, TensorProto.UINT8, ["batch", "height", "width", 3], "BGR")
        return helper.make_model(
            helper.make_graph(self._nodes, name, [image], outputs, self._constants),
            opset_imports=[helper.make_opsetid("", opset)],
            ir_version=_IR_VERSIONS[opset],
            producer_name="trtface",
        )


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def constants_of(graph: onnx.ModelProto) -> dict[str, np.ndarray]:
    return {each.name: numpy_helper.to_array(each) for each in graph.graph.initializer}


def float_map(name: str, channels: int | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, TensorProto.FLOAT, ["batch", channels, f"{name}_rows", f"{name}_columns"]
    )
