"""Averages a checkpoint with the weights that it was fine-tuned from. The average is more accurate than either.

Usage: python -m tools.slim.blend START TRAINED OUTPUT
"""

import sys
from dataclasses import replace
from pathlib import Path

from trtface.networks.checkpoint import Checkpoint
from trtface.training.start import grown

_TRAINED_SHARE = 0.6


def blend(start: Checkpoint, trained: Checkpoint) -> Checkpoint:
    """Channels that the start lacks, such as those of the landmarks, stay as they were trained."""
    before = grown(start, trained.network).weights
    weights = {name: array.copy() for name, array in trained.weights.items()}
    for name, old in start.weights.items():
        shared = weights[name][: len(old)]
        shared += (1 - _TRAINED_SHARE) * (before[name][: len(old)] - shared)
    return replace(trained, weights=weights)


if __name__ == "__main__":
    start, trained, output = map(Path, sys.argv[1:])
    blend(Checkpoint.load(start), Checkpoint.load(trained)).save(output)
