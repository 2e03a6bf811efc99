"""The vocabulary that a network is written in.

Training runs these tables in torch and export writes them as ONNX, so a network is stated once and
exporting needs no torch. A layer's output bears its name.
"""

from dataclasses import dataclass

import msgspec
import numpy as np

from trtface.contract import Contract, Level

Weights = dict[str, np.ndarray]

IMAGE = "pixels"  # float BGR from 0 to 255, channels first
BATCH_NORM_EPSILON = 1e-5


class _Layer(msgspec.Struct, frozen=True, tag=True, omit_defaults=True):
    name: str
    source: str


class Conv(_Layer, frozen=True):
    """Convolution, batch norm, the addition of `plus`, then ReLU: one fused kernel at inference."""

    channels: int
    kernel: int = 3
    stride: int = 1
    plus: str | None = None
    batch_norm: bool = True
    relu: bool = True
    padding: tuple[int, int] | None = None  # before and after; by default the size is kept
    dilation: int = 1
    groups: int = 1

    @property
    def pads(self) -> tuple[int, int]:
        half = self.dilation * (self.kernel // 2)
        return self.padding or (half, half)


class Upsample(_Layer, frozen=True):
    """Nearest-neighbour doubling, to the exact size of `like` if that is given."""

    like: str | None = None


class MaxPool(_Layer, frozen=True):
    """2x2, stride 2. With `ceil`, an odd side's last row or column is kept."""

    ceil: bool


class AveragePool(_Layer, frozen=True):
    ceil: bool


class Add(_Layer, frozen=True):
    plus: str


class L2Norm(_Layer, frozen=True):
    """Scales each position of a ReLU's output to unit length, then each channel by a learned gain."""

    initial_gain: float


class GroupNorm(_Layer, frozen=True):
    """Group normalisation and then ReLU, as in the heads of the SCRFD models that have no landmarks."""

    groups: int
    epsilon: float


Layer = GroupNorm | Conv | Upsample | MaxPool | AveragePool | Add | L2Norm


@dataclass(frozen=True)
class Network:
    contract: Contract
    layers: tuple[Layer, ...]

    @property
    def name(self) -> str:
        return self.contract.network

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
                inputs = channels[layer.source] // layer.groups
                shapes[f"{layer.name}.weight"] = (layer.channels, inputs, layer.kernel, layer.kernel)
                for part in ("bias", "gain", "mean", "variance") if layer.batch_norm else ("bias",):
                    shapes[f"{layer.name}.{part}"] = (layer.channels,)
            elif isinstance(layer, GroupNorm):
                shapes |= {f"{layer.name}.{part}": (channels[layer.name],) for part in ("weight", "bias")}
            elif isinstance(layer, L2Norm):
                shapes[f"{layer.name}.gain"] = (channels[layer.name],)
        return shapes


def head(contract: Contract, level: Level, source: str, kernel: int) -> Conv:
    return Conv(level.name, source, contract.map_channels(level), kernel, batch_norm=False, relu=False)
