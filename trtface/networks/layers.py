"""The vocabulary that a network is written in.

Training runs these tables in torch and export writes them as ONNX, so a network is stated once and
exporting needs no torch. A layer's output bears its name.
"""

from dataclasses import dataclass

from trtface.geometry.anchors import Level

IMAGE = "pixels"  # float BGR from 0 to 255, channels first
BATCH_NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Conv:
    """Convolution, batch norm, the addition of `plus`, then ReLU: one fused kernel at inference."""

    name: str
    source: str
    channels: int
    kernel: int = 3
    stride: int = 1
    plus: str | None = None
    batch_norm: bool = True
    relu: bool = True
    padding: tuple[int, int] | None = None  # before and after; by default the size is kept
    dilation: int = 1
    weight_scale: float = 1.0  # keeps a first layer's stored weights at the size that optimisers expect

    @property
    def pads(self) -> tuple[int, int]:
        half = self.dilation * (self.kernel // 2)
        return self.padding or (half, half)


@dataclass(frozen=True)
class Upsample:
    """Nearest-neighbour doubling, to the exact size of `like`."""

    name: str
    source: str
    like: str


@dataclass(frozen=True)
class MaxPool:
    """2x2, stride 2. With `ceil`, an odd side's last row or column is kept."""

    name: str
    source: str
    ceil: bool


@dataclass(frozen=True)
class SubtractMean:
    name: str
    source: str
    mean: tuple[float, float, float]


@dataclass(frozen=True)
class L2Norm:
    """Scales each position of a ReLU's output to unit length, then each channel by a learned gain."""

    name: str
    source: str
    initial_gain: float


Layer = Conv | Upsample | MaxPool | SubtractMean | L2Norm


@dataclass(frozen=True)
class Network:
    name: str
    layers: tuple[Layer, ...]
    levels: tuple[Level, ...]
    nms_iou: float
    threshold: float
    pad_to: int  # images are padded to a multiple of this, so that few shapes ever run
    nms_margin: float = 0  # pixels that NMS adds to each box's width and height

    def channels(self) -> dict[str, int]:
        """The channel count of every tensor."""
        channels = {IMAGE: 3}
        for layer in self.layers:
            channels[layer.name] = layer.channels if isinstance(layer, Conv) else channels[layer.source]
        return channels

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """What a checkpoint of this network holds."""
        channels = self.channels()
        shapes: dict[str, tuple[int, ...]] = {}
        for layer in self.layers:
            if isinstance(layer, Conv):
                shapes[f"{layer.name}.weight"] = (layer.channels, channels[layer.source], layer.kernel, layer.kernel)
                for part in ("bias", "gain", "mean", "variance") if layer.batch_norm else ("bias",):
                    shapes[f"{layer.name}.{part}"] = (layer.channels,)
            elif isinstance(layer, L2Norm):
                shapes[f"{layer.name}.gain"] = (channels[layer.name],)
        return shapes


def head(level: Level, source: str, kernel: int) -> Conv:
    return Conv(level.name, source, level.map_channels, kernel, batch_norm=False, relu=False)
