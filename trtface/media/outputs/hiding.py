"""Hiding faces so that they cannot be recovered, in frames where the detector missed them too."""

from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np

from trtface.detections import Detections
from trtface.geometry.boxes import sides
from trtface.media.frame import Frame
from trtface.media.tracking import MOST_MISSED_FRAMES

_MARGIN = 0.25  # of a face's size, on each side: hair, ears and chin
_DOUBT = 0.06  # more of it, for each frame from the nearest in which the face was seen
_FRAMES_AHEAD = 10
_SPEED_FRAMES = 4


def hide_boxes(image: np.ndarray, boxes: np.ndarray) -> None:
    """In place. Each becomes a blend of the colours at its corners, so nothing of the face is left to sharpen."""
    height, width = image.shape[:2]
    outer = _widened(boxes, _MARGIN)
    outer = np.hstack([np.floor(outer[:, :2]), np.ceil(outer[:, 2:])]).clip(0, (width, height) * 2).astype(int)
    for x1, y1, x2, y2 in outer.tolist():
        if x1 < x2 and y1 < y2:
            image[y1:y2, x1:x2] = cv2.resize(image[np.ix_((y1, y2 - 1), (x1, x2 - 1))], (x2 - x1, y2 - y1))


class RegionsToHide:
    """What to hide in each frame of one video. A file's frames wait for the next few, to hide a face early."""

    def __init__(self, live: bool) -> None:
        self._ahead = 0 if live else _FRAMES_AHEAD
        self._waiting: deque[Frame] = deque()
        self._sightings: dict[int, dict[int, np.ndarray]] = {}  # by id, then by the frame's place in the video
        self._count = 0

    def add(self, frame: Frame, faces: Detections) -> Iterator[tuple[Frame, np.ndarray]]:
        assert faces.ids is not None
        for face, box in zip(faces.ids.tolist(), faces.boxes, strict=True):
            self._sightings.setdefault(face, {})[self._count] = box
        self._waiting.append(frame)
        self._count += 1
        while len(self._waiting) > self._ahead:
            yield self._release()

    def finish(self) -> Iterator[tuple[Frame, np.ndarray]]:
        while self._waiting:
            yield self._release()

    def _release(self) -> tuple[Frame, np.ndarray]:
        now, boxes = self._count - len(self._waiting), []
        for face, seen in list(self._sightings.items()):
            seen.pop(now - MOST_MISSED_FRAMES - _SPEED_FRAMES - 1, None)
            if now in seen:
                boxes.append(seen[now])
            elif not seen:
                del self._sightings[face]
            else:
                for side in ([at for at in reversed(seen) if at < now], [at for at in seen if at > now]):
                    if side and abs(side[0] - now) <= MOST_MISSED_FRAMES:
                        boxes.append(_carried(seen, side[0], side[:_SPEED_FRAMES][-1], now))
        return self._waiting.popleft(), np.array(boxes, np.float32).reshape(-1, 4)


def _carried(seen: dict[int, np.ndarray], nearest: int, further: int, now: int) -> np.ndarray:
    """RegionsToHides the face whether it has stopped or has gone on at the same speed."""
    box = seen[nearest]
    speed = (box - seen[further]).reshape(2, 2).mean(axis=0) / ((nearest - further) or 1)
    shift = speed * (now - nearest)
    grown = _widened(box[None], _DOUBT * abs(now - nearest) ** 0.5 * (1 if nearest != further else 2))[0]
    return grown + np.concatenate([np.minimum(shift, 0), np.maximum(shift, 0)])


def _widened(boxes: np.ndarray, share: float) -> np.ndarray:
    margin = share * sides(boxes)
    return boxes + np.hstack([-margin, margin])
