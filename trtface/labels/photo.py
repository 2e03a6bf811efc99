"""What every label format is read into, and what their readers share."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trtface import files
from trtface.errors import TrtfaceError


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    name: str  # as the label file gives it
    path: Path
    boxes: np.ndarray  # float32 (N, 4): x1, y1, x2, y2 in the upright photo's pixels
    ignored: np.ndarray  # bool (N,): neither a face to find nor background

    @staticmethod
    def of(name: str, images: Path, xywh: np.ndarray, ignored: np.ndarray) -> "LabelledPhoto":
        name, xywh = name.replace("\\", "/"), xywh.astype(np.float32).reshape(-1, 4)
        boxes = np.hstack([xywh[:, :2], xywh[:, :2] + np.maximum(xywh[:, 2:], 0)])
        return LabelledPhoto(name, images / name, boxes, ignored | (boxes[:, 2:] <= boxes[:, :2]).any(axis=1))

    def short_hash(self) -> str:
        return files.sha256(files.read_bytes(self.path))[:16]


def numbers(line: str) -> list[float]:
    """A line's numbers, or none if it holds anything else."""
    try:
        row = [float(word) for word in line.split()]
    except ValueError:
        return []
    return row if all(map(math.isfinite, row)) else []


def face_classes(used: set[str], names: dict[str, str], chosen: list[str] | None, path: Path) -> set[str]:
    """Which class ids are faces: those chosen by name or id, or else the only one in use."""
    known = {key: names.get(key, key) for key in sorted(used | names.keys())}
    listing = ", ".join(known.values())
    if chosen is None:
        if len(used) > 1:
            raise TrtfaceError(f"{path} has the classes {listing}. Say which are faces, as in `--classes A,B`.")
        return used
    for each in chosen:
        if each not in (*known, *known.values()):
            raise TrtfaceError(f"{path} has no class {each!r}. Its classes are {listing}.")
    return {key for key, name in known.items() if key in chosen or name in chosen}
