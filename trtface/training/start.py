"""The weights that a run starts from."""

import numpy as np
import torch
from msgspec import structs

from trtface.errors import TrtfaceError
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.layers import Conv, Network
from trtface.training.module import NetworkModule
from trtface.training.muon import whitening


def from_scratch(network: Network, seed: int = 0) -> Checkpoint:
    torch.manual_seed(seed)
    weights, first = NetworkModule(network).weights(), network.layers[0]
    if isinstance(first, Conv) and first.batch_norm:
        stem = weights[f"{first.name}.weight"]
        stem[:] = (stem.reshape(len(stem), -1) @ whitening(first.kernel).numpy()).reshape(stem.shape)
    return Checkpoint(network, weights)


def grown(earlier: Checkpoint, today: Network, seed: int = 0) -> Checkpoint:
    """An earlier version with today's output layers, which have landmarks. It finds the same boxes until trained.

    That holds while those layers gain only channels and wider kernels.
    """
    if earlier.network.name != today.name:
        raise TrtfaceError(f"The starting weights are {earlier.network.name}, not {today.name}.", "Drop --network.")
    outputs = {level.name for level in today.contract.levels}
    heads = {layer.name: layer for layer in today.layers if layer.name in outputs}
    layers = (structs.replace(heads.get(each.name, each), source=each.source) for each in earlier.network.layers)
    network = Network(today.contract, tuple(layers))
    weights = from_scratch(network, seed).weights
    for name, old in earlier.weights.items():
        new = weights[name]
        margins = [((wide - narrow) // 2,) * 2 for wide, narrow in zip(new.shape[2:], old.shape[2:], strict=True)]
        new[: len(old)] = np.pad(old, [(0, 0), (0, 0), *margins]) if margins else old
    return Checkpoint(network, weights, photos=earlier.photos)
