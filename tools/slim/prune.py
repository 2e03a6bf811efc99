"""Takes out the residual blocks whose ReLUs hardly ever fire after training. They cost time, and add only a constant.

Usage: python -m tools.slim.prune CHECKPOINT OUTPUT
"""

import sys
from dataclasses import replace
from pathlib import Path

import msgspec

from trtface.graph.export import without_batch_norm
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.layers import Network

_DEAD_BLOCKS = ("out16", "last32")  # each by its second layer


def without_block(checkpoint: Checkpoint, name: str) -> Checkpoint:
    layers, weights = {layer.name: layer for layer in checkpoint.network.layers}, dict(checkpoint.weights)
    last = layers.pop(name)
    del layers[last.source]
    _, constant = without_batch_norm(last, weights[f"{name}.weight"], weights)
    weights[f"{last.plus}.bias"] = weights[f"{last.plus}.bias"] + constant
    rewired = (
        msgspec.structs.replace(layer, source=last.plus) if layer.source == name else layer for layer in layers.values()
    )
    network = Network(checkpoint.network.contract, tuple(rewired))
    return replace(checkpoint, network=network, weights={key: weights[key] for key in network.weight_shapes()})


if __name__ == "__main__":
    source, output = map(Path, sys.argv[1:])
    checkpoint = Checkpoint.load(source)
    for name in _DEAD_BLOCKS:
        checkpoint = without_block(checkpoint, name)
    checkpoint.save(output)
