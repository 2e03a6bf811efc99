"""Stores a checkpoint's convolution weights as FP16, which keeps the bundled files under 5 MB.

Usage: python -m tools.slim.halve CHECKPOINT OUTPUT
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from trtface.networks.checkpoint import Checkpoint

if __name__ == "__main__":
    source, output = map(Path, sys.argv[1:])
    checkpoint = Checkpoint.load(source)
    weights = {name: each.astype(np.float16) if each.ndim == 4 else each for name, each in checkpoint.weights.items()}
    replace(checkpoint, weights=weights).save(output)
