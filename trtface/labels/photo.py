"""What every label format is read into."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trtface import files


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    name: str  # as the label file gives it
    path: Path
    boxes: np.ndarray  # float32 (N, 4): x1, y1, x2, y2 in the upright photo's pixels
    ignored: np.ndarray  # bool (N,): neither a face to find nor background

    def short_hash(self) -> str:
        return files.sha256(files.read_bytes(self.path))[:16]
