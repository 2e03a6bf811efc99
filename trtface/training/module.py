"""A network's table of layers, run in torch."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trtface.contract import Normalisation
from trtface.errors import TrtfaceError
from trtface.networks.layers import BATCH_NORM_EPSILON, IMAGE, Conv, L2Norm, MaxPool, Network, Upsample

_FACE_PRIOR_LOGIT = -5.0  # nearly every anchor is background


class ConvModule(nn.Module):
    mean: Tensor
    variance: Tensor

    def __init__(self, layer: Conv, inputs: int) -> None:
        super().__init__()
        self.layer = layer
        shape = (layer.channels, inputs, layer.kernel, layer.kernel)
        self.weight = nn.Parameter(torch.randn(shape) * math.sqrt(2 / math.prod(shape[1:])))
        self.bias = nn.Parameter(torch.zeros(layer.channels))
        if layer.batch_norm:
            self.gain = nn.Parameter(torch.ones(layer.channels))
            self.register_buffer("mean", torch.zeros(layer.channels))
            self.register_buffer("variance", torch.ones(layer.channels))

    def forward(self, x: Tensor, plus: Tensor | None) -> Tensor:
        layer = self.layer
        before, after = layer.pads
        if before != after and any(side % layer.stride for side in x.shape[2:]):
            x = functional.pad(x, (0, after - before) * 2)
        weight: Tensor = self.weight
        if layer.batch_norm and self.training and self.weight.requires_grad:
            x = functional.conv2d(x, weight, None, layer.stride, before, layer.dilation)
            x = functional.batch_norm(x, self.mean, self.variance, self.gain, self.bias, True, 0.02, BATCH_NORM_EPSILON)
        else:
            bias: Tensor = self.bias
            if layer.batch_norm:
                scale = self.gain * torch.rsqrt(self.variance + BATCH_NORM_EPSILON)
                weight, bias = weight * scale[:, None, None, None], bias - self.mean * scale
            x = functional.conv2d(x, weight, bias, layer.stride, before, layer.dilation)
        if plus is not None:
            x = x.add_(plus)
        return x.relu_() if layer.relu else x


class L2NormModule(nn.Module):
    def __init__(self, layer: L2Norm, channels: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.full((channels,), layer.initial_gain))

    def forward(self, x: Tensor) -> Tensor:
        return functional.normalize(x.float(), eps=1e-10) * self.gain[:, None, None]


class NetworkModule(nn.Module):
    """Its state dict is a checkpoint's weights, key for key."""

    def __init__(self, network: Network, weights: dict[str, np.ndarray] | None = None) -> None:
        super().__init__()
        self.network = network
        channels = network.channels()
        for layer in network.layers:
            if isinstance(layer, Conv):
                self.add_module(layer.name, ConvModule(layer, channels[layer.source]))
            elif isinstance(layer, L2Norm):
                self.add_module(layer.name, L2NormModule(layer, channels[layer.source]))
        for level in network.contract.levels:
            self.get_parameter(f"{level.name}.weight").data *= 0.05
            anchors = self.get_parameter(f"{level.name}.bias").data[: level.anchor_channels]
            anchors.view(-1, level.channels)[:, -1] = _FACE_PRIOR_LOGIT
        if weights is not None:
            self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def forward(self, images: Tensor) -> list[Tensor]:
        """From uint8 BGR (batch, height, width, 3) to one output map for each level."""
        x, normalisation = images.permute(0, 3, 1, 2).float(), self.network.contract.normalisation
        if normalisation != Normalisation():
            x = (x - x.new_tensor(normalisation.mean)[:, None, None]) * normalisation.scale
        tensors = {IMAGE: x}
        for layer in self.network.layers:
            x = tensors[layer.source]
            match layer:
                case Conv():
                    x = self.get_submodule(layer.name)(x, tensors[layer.plus] if layer.plus else None)
                case Upsample(like=str(like)):
                    x = functional.interpolate(x, size=tensors[like].shape[2:])
                case MaxPool():
                    x = functional.max_pool2d(x, 2, ceil_mode=layer.ceil)
                case L2Norm():
                    x = self.get_submodule(layer.name)(x)
                case _:
                    raise TrtfaceError(f"Training cannot run the layer {layer.name}.", "Start from slim or vgg16.")
            tensors[layer.name] = x
        return [tensors[level.name] for level in self.network.contract.levels]

    def freeze(self, count: int) -> None:
        """The first layers learn early, and their wide maps take most of a step's time."""
        for layer in list(self.children())[:count]:
            layer.requires_grad_(False)

    def weights(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}
