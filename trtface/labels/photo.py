"""What every label format is read into, and what their readers share."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trtface import files
from trtface.contract import LANDMARKS
from trtface.errors import TrtfaceError
from trtface.geometry.boxes import from_xywh
from trtface.geometry.passes import Size


class LabelledPhoto:
    model_labelled = False
    stated_size: Size | None = None  # of the photo that was labelled, if the label file gives it

    def __init__(
        self,
        name: str,
        path: Path,
        boxes: np.ndarray,
        ignored: np.ndarray,
        landmarks: np.ndarray | None = None,
        scores: np.ndarray | None = None,
        false_alarms: np.ndarray | None = None,
    ) -> None:
        self.name, self.path = name, path  # the name is as the label file gives it
        self.boxes = boxes  # float32 (N, 4): x1, y1, x2, y2 in the upright photo's pixels
        self.ignored = ignored  # bool (N,): neither a face to find nor background
        # Float32 (N, 5, 2), and NaN where a point is not known.
        self.landmarks = np.full((len(boxes), LANDMARKS, 2), np.nan, np.float32) if landmarks is None else landmarks
        self.scores = np.ones(len(boxes), np.float32) if scores is None else scores  # under 1 when model-labelled
        self.false_alarms = boxes[:0] if false_alarms is None else false_alarms  # background that looks like a face

    @staticmethod
    def of(
        name: str,
        images: Path,
        xywh: np.ndarray,
        ignored: np.ndarray,
        points: Sequence[np.ndarray] | None = None,
        scores: np.ndarray | None = None,
        false_alarms: np.ndarray | None = None,
    ) -> "LabelledPhoto":
        name, boxes = name.replace("\\", "/"), from_xywh(xywh.astype(np.float32).reshape(-1, 4))
        ignored = ignored | (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)
        landmarks = None if points is None else np.array(points, np.float32).reshape(-1, LANDMARKS, 2)
        return LabelledPhoto(name, images / name, boxes, ignored, landmarks, scores, false_alarms)

    def scale(self, x: float, y: float) -> None:
        factors = np.array((x, y, x, y), np.float32)
        self.boxes, self.false_alarms = self.boxes * factors, self.false_alarms * factors
        self.landmarks = self.landmarks * factors[:2]

    def short_hash(self) -> str:
        return files.sha256(files.read_bytes(self.path))[:16]


def numbers(line: str) -> list[float]:
    """A line's numbers, or none if it holds anything else."""
    try:
        row = [float(word) for word in line.split()]
    except ValueError:
        return []
    return row if all(map(math.isfinite, row)) else []


def flagged_points(values: Sequence[float], unlabelled: float) -> np.ndarray:
    """Five points from `x y` or `x y flag` for each. Points of another count are some other scheme's."""
    if len(values) not in (2 * LANDMARKS, 3 * LANDMARKS):
        return np.full((LANDMARKS, 2), np.nan)
    rows = np.array(values, float).reshape(LANDMARKS, -1)
    # With no flags, tools write a missing point as (-1, -1) or (0, 0).
    missing = rows[:, 2] == unlabelled if rows.shape[1] == 3 else (rows == -1).all(axis=1) | (rows == 0).all(axis=1)
    return np.where(missing[:, None], np.nan, rows[:, :2])


def face_classes(used: set[str], names: dict[str, str], chosen: list[str] | None, path: Path) -> set[str]:
    """Which class ids are faces: those chosen by name or id, or else the only one in use."""
    known = {key: names.get(key, key) for key in sorted(used | names.keys())}
    listing = ", ".join(known.values())
    if chosen is None:
        if len(used) > 1:
            raise TrtfaceError(f"{path} has the classes {listing}.", "Say which are faces, as in `--classes A,B`.")
        return used
    for each in chosen:
        if each not in (*known, *known.values()):
            raise TrtfaceError(f"{path} has no class {each!r}.", f"Its classes are {listing}.")
    return {key for key, name in known.items() if key in chosen or name in chosen}
