"""The files that Triton and DeepStream need around a graph that ends in final boxes. Neither has run them."""

import onnx
from onnx import TensorProto

from trtface.engine.kernels import SOURCES

TRITON_MODEL = "trtface"
_TRITON_TYPES = {TensorProto.UINT8: "TYPE_UINT8", TensorProto.FLOAT: "TYPE_FP32", TensorProto.INT32: "TYPE_INT32"}
_PARSER = "deepstream_parser.cpp"


def triton_files(graph: onnx.ModelProto) -> dict[str, bytes]:
    """One model's folder in a model repository."""
    lines = [
        f'name: "{TRITON_MODEL}"',
        'platform: "onnxruntime_onnx"',
        "max_batch_size: 0  # the batch axis is fixed, so it is part of each shape",
    ]
    for role, tensors in (("input", graph.graph.input), ("output", graph.graph.output)):
        for each in tensors:
            kind = _TRITON_TYPES[each.type.tensor_type.elem_type]
            lines.append(f'{role} {{ name: "{each.name}" data_type: {kind} dims: {_shape(each)} }}')
    return {"config.pbtxt": "\n".join([*lines, ""]).encode(), "1/model.onnx": graph.SerializeToString()}


def deepstream_files(graph: onnx.ModelProto, precision: str, threshold: float) -> dict[str, bytes]:
    """For FP16, give the FP32 graph: nvinfer sets TensorRT's flag. Only INT8 has its types in the graph."""
    batch, mode = _shape(graph.graph.input[0])[0], "fp16" if precision == "fp16" else "fp32"
    # Given INT8 as its network mode and no calibration table, nvinfer would turn to FP16.
    typed = "strongly-typed=1\n" if precision == "int8" else ""
    config = f"""[property]
gie-unique-id=1
onnx-file=model.onnx
model-engine-file=model.onnx_b{batch}_gpu0_{mode}.engine
labelfile-path=labels.txt
batch-size={batch}
network-mode={2 if mode == "fp16" else 0}
{typed}# The graph takes BGR from 0 to 255, with any padding to the right and below.
model-color-format=1
net-scale-factor=1
maintain-aspect-ratio=1
symmetric-padding=0
# The graph has done NMS, so nvinfer clusters nothing.
network-type=0
num-detected-classes=1
cluster-mode=4
custom-lib-path=libtrtface_parser.so
parse-bbox-func-name=NvDsInferParseTrtface

[class-attrs-all]
pre-cluster-threshold={threshold}
"""
    texts = {"config_infer.txt": config, "labels.txt": "face\n", _PARSER: (SOURCES / _PARSER).read_text()}
    return {name: text.encode() for name, text in texts.items()} | {"model.onnx": graph.SerializeToString()}


def _shape(tensor: onnx.ValueInfoProto) -> list[int]:
    return [axis.dim_value for axis in tensor.type.tensor_type.shape.dim]
