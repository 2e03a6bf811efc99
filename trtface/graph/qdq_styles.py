"""How each runtime wants INT8 written. The ranges are the same in all."""

from dataclasses import dataclass


@dataclass(frozen=True)
class QdqStyle:
    half: bool = False  # what is not INT8 is FP16
    unsigned: bool = False  # uint8 activations and stored int8 weights; else symmetric int8 and float weights
    weight_limit: int = 127
    every_output: bool = False  # it has no integer convolution with a float output
    integer_bias: bool = False  # ONNX Runtime 1.18 runs a convolution in float if its bias is a float

    @property
    def scales(self) -> str:
        """The name of this form in an engine's manifest."""
        return "fp16-scales" if self.half else "fp32-scales"


TENSORRT = QdqStyle(half=True)
TENSORRT_8 = QdqStyle()  # FP32 scales: all that 8.6 reads, and the second choice of later versions
# Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights would overflow.
OPENVINO = QdqStyle(unsigned=True, weight_limit=63)
ONNX_RUNTIME = QdqStyle(unsigned=True, weight_limit=63, every_output=True, integer_bias=True)
