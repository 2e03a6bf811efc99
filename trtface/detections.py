"""The one result type, which every stage takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trtface.contract import LANDMARKS

MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]  # in a mirror, the eyes change places, and so do the mouth's corners


@dataclass(frozen=True, eq=False)
class Detections:
    """The faces in one image, best first. The arrays are the caller's own.

    Every array has a row for each face. Selecting and joining treat them all alike, so a new field needs no code here
    unless it holds coordinates.
    """

    boxes: np.ndarray  # float32 (N, 4): x1, y1, x2, y2 in the upright input's pixels, inside the image
    scores: np.ndarray  # float32 (N,), falling
    ids: np.ndarray | None = None  # track ids, in a stream
    complete: bool = True  # False when a budget cut the search short
    landmarks: np.ndarray | None = None  # float32 (N, 5, 2), not clipped: the eyes, the nose, the mouth's corners

    @staticmethod
    def empty(landmarks: bool = False) -> "Detections":
        points = np.zeros((0, LANDMARKS, 2), np.float32) if landmarks else None
        return Detections(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), landmarks=points)

    @staticmethod
    def concatenate(parts: Sequence["Detections"]) -> "Detections":
        """The faces of one or more results, in the order given, with the fields that all of those faces have."""
        filled = [part._arrays() for part in parts if len(part)] or [parts[0]._arrays()]
        shared = [name for name in filled[0] if all(name in arrays for arrays in filled)]
        joined: dict[str, Any] = {name: np.concatenate([arrays[name] for arrays in filled]) for name in shared}
        return Detections(**joined, complete=all(part.complete for part in parts))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: np.ndarray | slice) -> "Detections":
        """Some of the faces, as in `faces[faces.scores > 0.8]`."""
        return Detections(**{name: array[which] for name, array in self._arrays().items()}, complete=self.complete)

    __iter__ = None  # indexing would otherwise make it look iterable

    def best_first(self) -> "Detections":
        return self[np.argsort(-self.scores, kind="stable")]

    def shifted(self, x: float, y: float) -> "Detections":
        shift = np.array((x, y, x, y), np.float32)
        points = None if self.landmarks is None else self.landmarks + shift[:2]
        return replace(self, boxes=self.boxes + shift, landmarks=points)

    def scaled(self, x: float, y: float) -> "Detections":
        scale = np.array((x, y, x, y), np.float32)
        points = None if self.landmarks is None else self.landmarks * scale[:2]
        return replace(self, boxes=self.boxes * scale, landmarks=points)

    def moved(self, factors: np.ndarray, offsets: np.ndarray) -> "Detections":
        """Each face scaled and then shifted by its own x and y. Both are float32 (N, 2)."""
        factors, offsets = factors[:, None], offsets[:, None]
        points = None if self.landmarks is None else self.landmarks * factors + offsets
        return replace(self, boxes=(self.boxes.reshape(-1, 2, 2) * factors + offsets).reshape(-1, 4), landmarks=points)

    def mirrored(self, width: float) -> "Detections":
        """As they lie in the mirror image of a picture this wide."""
        flipped = self.scaled(-1, 1).shifted(width, 0)
        points = None if flipped.landmarks is None else flipped.landmarks[:, MIRRORED_LANDMARKS]
        return replace(flipped, boxes=flipped.boxes[:, [2, 1, 0, 3]], landmarks=points)

    def turned(self, turns: int, size: tuple[int, int]) -> "Detections":
        """As they lie once a picture of this size is turned anticlockwise by quarters. Landmarks keep their order."""
        faces = self
        for turn in range(turns % 4):
            flipped = faces.scaled(-1, 1).shifted(size[turn % 2], 0)
            points = None if flipped.landmarks is None else flipped.landmarks[..., [1, 0]]
            faces = replace(flipped, boxes=flipped.boxes[:, [1, 2, 3, 0]], landmarks=points)
        return faces

    def _arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
