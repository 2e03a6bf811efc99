"""The last touches to a trained checkpoint, before it is bundled.

Usage: python -m tools.slim.finish CHECKPOINT OUTPUT
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from trtface.networks.checkpoint import Checkpoint

# The focal loss hardly minds a score of 0.2, so this level's background ends near the hiding threshold. The shift
# brings its median on face-free rooms down to the starting model's. The large faces that it sees mostly score over 0.9.
_LEVEL, _SHIFT = "stride64", -0.55

if __name__ == "__main__":
    source, output = map(Path, sys.argv[1:])
    checkpoint = Checkpoint.load(source)
    # FP16 keeps the bundled files under 5 MB.
    weights = {name: each.astype(np.float16) if each.ndim == 4 else each for name, each in checkpoint.weights.items()}
    [level] = (each for each in checkpoint.network.contract.levels if each.name == _LEVEL)
    weights[f"{_LEVEL}.bias"][level.channels - 1] += _SHIFT
    replace(checkpoint, weights=weights).save(output)
