"""How each runtime wants INT8 written. The ranges are the same in all."""

from dataclasses import dataclass


@dataclass(frozen=True)
class QdqStyle:
    half: bool = False  # what is not INT8 is FP16
    unsigned: bool = False  # uint8 activations and stored int8 weights; else symmetric int8 and float weights
    weight_limit: int = 127
    every_output: bool = False  # it has no integer convolution with a float output


TENSORRT = QdqStyle(half=True)
TENSORRT_8 = QdqStyle()  # its Q/DQ scales are FP32, and builder flags do the rest
# Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights would overflow.
OPENVINO = QdqStyle(unsigned=True, weight_limit=63)
ONNX_RUNTIME = QdqStyle(unsigned=True, weight_limit=63, every_output=True)
