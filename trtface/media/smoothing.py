"""Steady boxes and landmarks in a video, which do not trail a moving face."""

import math
from dataclasses import replace

import numpy as np

from trtface.detections import Detections
from trtface.geometry.passes import Size

_MEMORY_SECONDS = 0.12
_JITTER = 0.06  # of a box's shorter side; no coordinate is moved further than this from where it was found


class Smoother:
    """An alpha-beta filter on each coordinate. It knows the speed, so steady motion leaves no lag."""

    def __init__(self) -> None:
        self._rows: dict[int, int] = {}  # by id, for the faces of the last frame
        self._values = self._speeds = np.zeros(0, np.float32)
        self._then = 0.0

    def __call__(self, faces: Detections, now: float, size: Size) -> Detections:
        assert faces.ids is not None
        ids, seconds, self._then = faces.ids.tolist(), now - self._then, now
        before, self._rows = self._rows, {face: row for row, face in enumerate(ids)}
        if not ids:
            return faces
        points = [] if faces.landmarks is None else [faces.landmarks.reshape(len(ids), -1)]
        values = np.concatenate([faces.boxes, *points], axis=1)
        speeds = np.zeros_like(values)
        if seconds > 0 and (known := [row for row, face in enumerate(ids) if face in before]):
            rows, earlier = np.array(known), np.array([before[ids[row]] for row in known])
            values[rows], speeds[rows] = _filter(values[rows], self._values[earlier], self._speeds[earlier], seconds)
        self._values, self._speeds = values, speeds
        boxes = np.minimum(np.maximum(values[:, :4], 0), np.array(size * 2, np.float32))
        return replace(faces, boxes=boxes, landmarks=values[:, 4:].reshape(-1, 5, 2).copy() if points else None)


def _filter(found: np.ndarray, last: np.ndarray, speeds: np.ndarray, seconds: float) -> tuple[np.ndarray, np.ndarray]:
    surprise = found - last - speeds * seconds
    jitter = _JITTER * np.minimum(found[:, 2:3] - found[:, :1], found[:, 3:4] - found[:, 1:2])
    # A surprise well beyond jitter is real motion, and is followed at once.
    kept = math.exp(-seconds / _MEMORY_SECONDS) / (1 + (surprise / (2 * jitter)) ** 2)
    return found - kept * surprise, speeds + (1 - kept) ** 2 / (1 + kept) * surprise / seconds
