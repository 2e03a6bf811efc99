"""Readies a checkpoint that was trained with frozen batch norm for a run with live norms.

Usage: python -m tools.slim.revive CHECKPOINT OUTPUT LABELS...

Its norms get the statistics that their inputs really have, which leaves its results as they are. Channels that never
fire get new weights, and begin too faint to disturb the rest.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from trtface.labels.reader import read_labels
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.layers import BATCH_NORM_EPSILON, Conv, Weights
from trtface.training.batch import Batch
from trtface.training.module import ConvModule, NetworkModule
from trtface.training.mosaics import USUAL_SIDE, Mosaics
from trtface.training.start import from_scratch
from trtface.training.window import PhotoSet, windows

_BATCHES, _BATCH = 12, 4
_DEAD = -2.8  # a channel's mean, in its standard deviations
_FAINT = 0.05


def moments(checkpoint: Checkpoint, sets: list[PhotoSet]) -> dict[str, np.ndarray]:
    """The mean and the mean square of what each norm is given."""
    module, seen = NetworkModule(checkpoint.network, checkpoint.weights).eval(), defaultdict(list)

    def record(conv: ConvModule, inputs: tuple[torch.Tensor, ...]) -> None:
        x = functional.conv2d(inputs[0], conv.weight, None, conv.layer.stride, conv.layer.pads[0])
        seen[conv.layer.name].append([x.mean((0, 2, 3)).numpy(), x.square().mean((0, 2, 3)).numpy()])

    for conv in module.requires_grad_(False).children():
        if conv.layer.batch_norm:
            conv.register_forward_pre_hook(record)
    mosaics = Mosaics(windows(sets, 0), USUAL_SIDE)
    for number in range(_BATCHES):
        module(Batch.of(mosaics(0, _BATCH, np.random.default_rng(number))).images)
    return {name: np.mean(values, axis=0) for name, values in seen.items()}


def renormalise(weights: Weights, name: str, mean: np.ndarray, square: np.ndarray) -> None:
    scale = weights[f"{name}.gain"] / np.sqrt(weights[f"{name}.variance"] + BATCH_NORM_EPSILON)
    weights[f"{name}.bias"] += scale * (mean - weights[f"{name}.mean"])
    weights[f"{name}.mean"], weights[f"{name}.variance"] = mean, np.maximum(square - mean**2, 0)
    weights[f"{name}.gain"] = scale * np.sqrt(weights[f"{name}.variance"] + BATCH_NORM_EPSILON)


def revived(checkpoint: Checkpoint, sets: list[PhotoSet]) -> Checkpoint:
    weights, fresh = {name: each.copy() for name, each in checkpoint.weights.items()}, from_scratch(checkpoint.network)
    for name, values in moments(checkpoint, sets).items():
        renormalise(weights, name, *values)
    convs = [layer for layer in checkpoint.network.layers if isinstance(layer, Conv)]
    for name in (layer.name for layer in convs if layer.batch_norm and not layer.plus):
        dead = weights[f"{name}.bias"] < _DEAD * abs(weights[f"{name}.gain"])
        weights[f"{name}.weight"][dead] = fresh.weights[f"{name}.weight"][dead]
        weights[f"{name}.gain"][dead], weights[f"{name}.bias"][dead] = _FAINT, 0
        for reader in (layer for layer in convs if layer.source == name):
            weights[f"{reader.name}.weight"][:, dead] *= _FAINT
    return replace(checkpoint, weights=weights, step=0)


if __name__ == "__main__":
    source, output, *labels = map(Path, sys.argv[1:])
    revived(Checkpoint.load(source), [PhotoSet(read_labels(path), 1) for path in labels]).save(output)
