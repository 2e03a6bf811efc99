"""The cheapest question of a video: which pixels have changed?"""

import cv2
import numpy as np

from trtface.backends.active.poses import Poses

_SAMPLES = 5  # along a cell
_NOISE = 12  # grey levels


class Change:
    def __init__(self, poses: Poses, image: np.ndarray) -> None:
        self._cells = poses.shape[2], poses.shape[1]
        self._size = _SAMPLES * self._cells[0], _SAMPLES * self._cells[1]
        self._per_pixel = np.tile(np.divide(self._size, poses.size), 2)
        self._now = self._reference = self._thumbnail(image)
        self._changed = np.zeros_like(self._reference)
        self._boxes, self._parts = np.zeros((0, 4)), list[np.ndarray]()

    def look(self, image: np.ndarray) -> float:
        """The share of the image that has changed since `take`."""
        self._now = self._thumbnail(image)
        cv2.threshold(cv2.absdiff(self._now, self._reference), _NOISE, 255, cv2.THRESH_BINARY, self._changed)
        return cv2.countNonZero(self._changed) / self._changed.size

    def take(self) -> np.ndarray:
        """The share of each cell that has changed, from 0 to 255. A slow change is left to add up."""
        cv2.copyTo(self._now, self._changed, self._reference)
        return cv2.resize(self._changed, self._cells, interpolation=cv2.INTER_AREA)

    def by_box(self, boxes: np.ndarray) -> list[float]:
        """The share of each box that has changed."""
        if boxes is not self._boxes:
            corners = np.maximum(boxes * self._per_pixel, 0).astype(np.intp).tolist()
            self._boxes, self._parts = boxes, [self._changed[y1 : y2 + 1, x1 : x2 + 1] for x1, y1, x2, y2 in corners]
        return [int(np.count_nonzero(part)) / max(part.size, 1) for part in self._parts]

    def _thumbnail(self, image: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(cv2.resize(image, self._size), cv2.COLOR_BGR2GRAY)
