"""What to hide in each frame of a video: the faces found in it, and those that the detector missed for a moment."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from trtface.detections import Detections
from trtface.media.frame import Frame
from trtface.media.hiding.styles import widened
from trtface.media.tracking import MOST_MISSED_FRAMES

_DOUBT = 0.06  # of a face's size, added on each side as the frames since it was seen go by
_FRAMES_AHEAD = 10
_SPEED_FRAMES = 4
_WEAK_WORTH, _MOST_WEAK_REACH = 0.5, 2  # frames for each sighting below the clear score, and for all of them
_SURE_WORTH = 10  # more frames, for a sighting that scores 1


@dataclass
class _Sightings:
    boxes: dict[int, np.ndarray] = field(default_factory=dict)  # by the frame's place in the video
    # For how many frames the face is covered without being seen. It is earned, so a weak box seen once has none.
    reach: float = 0


class RegionsToHide:
    """A file's frames wait for the next few, so that a face is also hidden before it is first found."""

    def __init__(self, live: bool, clear_score: float) -> None:
        self._ahead, self._clear_score = 0 if live else _FRAMES_AHEAD, clear_score
        self._waiting: deque[Frame] = deque()
        self._tracks: dict[int, _Sightings] = {}
        self._count = 0

    def add(self, frame: Frame, faces: Detections) -> Iterator[tuple[Frame, np.ndarray]]:
        assert faces.ids is not None
        for face, box, score in zip(faces.ids.tolist(), faces.boxes, faces.scores.tolist(), strict=True):
            track = self._tracks.setdefault(face, _Sightings())
            track.boxes[self._count] = box
            if (sureness := (score - self._clear_score) / (1 - self._clear_score)) >= 0:
                track.reach = min(track.reach + _WEAK_WORTH + _SURE_WORTH * sureness, MOST_MISSED_FRAMES)
            elif track.reach < _MOST_WEAK_REACH:
                track.reach += _WEAK_WORTH
        self._waiting.append(frame)
        self._count += 1
        while len(self._waiting) > self._ahead:
            yield self._release()

    def finish(self) -> Iterator[tuple[Frame, np.ndarray]]:
        while self._waiting:
            yield self._release()

    def _release(self) -> tuple[Frame, np.ndarray]:
        now, boxes = self._count - len(self._waiting), []
        for face, track in list(self._tracks.items()):
            seen = track.boxes
            seen.pop(now - MOST_MISSED_FRAMES - _SPEED_FRAMES - 1, None)
            if now in seen:
                boxes.append(seen[now])
            elif not seen:
                del self._tracks[face]
            else:
                for side in ([at for at in reversed(seen) if at < now], [at for at in seen if at > now]):
                    if side and abs(side[0] - now) <= track.reach:
                        boxes.append(_carried(seen, side[0], side[:_SPEED_FRAMES][-1], now))
        return self._waiting.popleft(), np.array(boxes, np.float32).reshape(-1, 4)


def _carried(seen: dict[int, np.ndarray], nearest: int, further: int, now: int) -> np.ndarray:
    """A box that covers the face whether it has stopped or has gone on at the same speed."""
    box = seen[nearest]
    speed = (box - seen[further]).reshape(2, 2).mean(axis=0) / ((nearest - further) or 1)
    shift = speed * (now - nearest)
    grown = widened(box[None], _DOUBT * abs(now - nearest) ** 0.5 * (1 if nearest != further else 2))[0]
    return grown + np.concatenate([np.minimum(shift, 0), np.maximum(shift, 0)])
