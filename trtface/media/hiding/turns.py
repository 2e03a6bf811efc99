"""Finding faces at every quarter turn, and telling the weak ones from false alarms.

A model that is shown a picture the wrong way up misses faces, and gives many false boxes with low scores. So weak
boxes count only in the upright pass, and in turns that prove to find faces better than the others do. Those turns
are called trusted.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from trtface.detections import Detections
from trtface.geometry.boxes import iou, nms, sides
from trtface.geometry.passes import resize, scale_size, size_of
from trtface.geometry.postprocess import merge
from trtface.media.frame import Frame, Origin
from trtface.media.hiding.tiles import TiledDetector

FacesByTurn = dict[int, Detections]  # by quarter turns anticlockwise; all in the unturned picture's pixels

_TURNS = (1, 2, 3)
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_MOST_FRAMES_APART, _MOST_SECONDS_APART = 10, 0.33  # between the frames of a file that are searched at every turn
_SAME_FACE_IOU = 0.3
_LARGE_IN_PHOTO, _LARGE_IN_VIDEO = 0.01, 0.002  # shares of the picture, above which a weak box needs a second look
_FACES_COMPARED, _FACES_WEIGHED = 64, 6
_LEAST_EVIDENCE, _SHARE_OF_BEST_EVIDENCE = 0.05, 0.25
_EVIDENCE_SECONDS = 1.0  # in which evidence fades to 1/e


class TurnSearch:
    """Completes the upright faces of one source's frames.

    Photos and live frames are searched at all four turns. In a video file only every few frames are, and the frames
    between them wait, to be searched at the turns that mattered on either side.
    """

    def __init__(self, detector: TiledDetector, origin: Origin) -> None:
        self._detector, self._origin, self._contract = detector, origin, detector.contract
        weak, clear = self._contract.hiding_threshold, self._contract.threshold
        # What a second look must score: for a weak box, and for a face at a turn that is not trusted. A video gives a
        # face many chances and a false box as many, so its rules are stricter than a photo's.
        self._bar_when_weak = weak + 0.4 * (clear - weak)
        self._bar_when_turned = clear if origin.unrelated else clear + 0.2 * (1 - clear)
        self._large_share = _LARGE_IN_PHOTO if origin.unrelated else _LARGE_IN_VIDEO
        self._waiting: list[tuple[Frame, Detections]] = []
        self._evidence, self._weighed_at = np.zeros(4), -math.inf
        self._trusted, self._searched = {0}, {0}

    def add(self, frame: Frame, upright: Detections) -> Iterator[tuple[Frame, Detections]]:
        if self._origin.borrowed:
            frame.image = frame.image.copy()
        self._waiting.append((frame, upright))
        overdue = len(self._waiting) == _MOST_FRAMES_APART or frame.time - self._weighed_at >= _MOST_SECONDS_APART
        if overdue or self._origin.live or self._origin.unrelated:
            yield from self.finish()

    def finish(self) -> Iterator[tuple[Frame, Detections]]:
        """The frames that are waiting."""
        if not self._waiting:
            return
        (*earlier, (last, upright)), self._waiting = self._waiting, []
        found = {0: upright} | {turn: self._look(last.image, turn) for turn in _TURNS}
        trusted_before, searched_before = self._trusted, self._searched
        self._trusted = self._trusted_turns(last, found)
        last_faces, self._searched = self._choose(last.image, found, self._trusted)
        for frame, upright in earlier:
            turns = sorted((searched_before | self._searched) - {0})
            found = {0: upright} | {turn: self._look(frame.image, turn) for turn in turns}
            yield frame, self._choose(frame.image, found, trusted_before | self._trusted)[0]
        yield last, last_faces

    def _look(self, image: np.ndarray, turn: int) -> Detections:
        turned = _turned(image, turn)
        return self._detector(turned).turned(-turn, size_of(turned))

    def _trusted_turns(self, frame: Frame, found: FacesByTurn) -> set[int]:
        fading = 0 if self._origin.unrelated else math.exp((self._weighed_at - frame.time) / _EVIDENCE_SECONDS)
        fresh = np.array([self._advantage(frame.image, found, turn) for turn in found])
        self._evidence, self._weighed_at = np.maximum(fading * self._evidence, fresh), frame.time
        # A photo with no clear face gives no hint of which way is up, and has no later frame to give one.
        needed = max(_SHARE_OF_BEST_EVIDENCE * self._evidence.max(), 0 if self._origin.unrelated else _LEAST_EVIDENCE)
        return {0, *np.flatnonzero(self._evidence >= needed).tolist()}

    def _advantage(self, image: np.ndarray, found: FacesByTurn, turn: int) -> float:
        """By how much this turn's best faces outscore the model's threshold, and the same faces at other turns."""
        own, threshold = found[turn][:_FACES_COMPARED], self._contract.threshold
        others = Detections.concatenate([faces for other, faces in found.items() if other != turn])
        rivals = ((iou(own.boxes, others.boxes) > _SAME_FACE_IOU) * others.scores).max(axis=1, initial=threshold)
        leads = own.scores - rivals
        best = [index for index in np.argsort(-leads)[:_FACES_WEIGHED] if leads[index] > 0]
        if turn:
            best = [index for index in best if self._rescore(image, own.boxes[index], turn) >= self._bar_when_turned]
        return float(leads[best].sum())

    def _choose(self, image: np.ndarray, found: FacesByTurn, trusted: set[int]) -> tuple[Detections, set[int]]:
        """The faces to hide, and the turns that are trusted or gave any."""
        threshold, nms_iou, kept = self._contract.threshold, self._contract.nms_iou, []
        for turn in sorted(trusted):
            faces = found[turn]
            large = sides(faces.boxes).prod(axis=1) > self._large_share * math.prod(size_of(image))
            kept.append(self._confirmed(image, faces, turn, large & (faces.scores < threshold), self._bar_when_weak))
        chosen, useful = merge(kept, nms_iou), set(trusted)
        for turn in sorted(found.keys() - trusted):  # as for one person lying down among others who stand
            clear = found[turn][found[turn].scores >= threshold]
            if len(clear):
                apart = nms(np.concatenate([chosen.boxes, clear.boxes]), nms_iou, len(chosen) + len(clear))
                new = clear[apart[apart >= len(chosen)] - len(chosen)]
                if len(new := self._confirmed(image, new, turn, np.ones(len(new), bool), self._bar_when_turned)):
                    chosen = Detections.concatenate([chosen, new]).best_first()
                    useful.add(turn)
        return chosen, useful

    def _confirmed(
        self, image: np.ndarray, faces: Detections, turn: int, doubted: np.ndarray, bar: float
    ) -> Detections:
        kept = ~doubted
        kept[doubted] = [self._rescore(image, box, turn) >= bar for box in faces.boxes[doubted]]
        return faces[kept]

    def _rescore(self, image: np.ndarray, box: np.ndarray, turn: int) -> float:
        """A second look at a box, scaled to a size that suits the model. Most false boxes vanish in it."""
        face = 2 * self._contract.face_sizes.reliable
        side, scale = round(8 / 3 * face), face / max(box[2:] - box[:2])
        origin = (box[:2] + box[2:] - side / scale) / 2
        x1, y1, x2, y2 = np.concatenate([origin, origin + side / scale]).clip(0).astype(int).tolist()
        part = image[y1 : y2 + 1, x1 : x2 + 1]
        shift = np.hstack([np.eye(2), (((x1, y1) - origin) * scale).round()[:, None]])
        crop = cv2.warpAffine(resize(part, scale_size(size_of(part), scale)), shift, (side, side))
        faces, expected = self._look(crop, turn), (box - np.tile(origin, 2)) * scale
        return float(faces.scores[iou(expected[None], faces.boxes)[0] > _SAME_FACE_IOU].max(initial=0))


def _turned(image: np.ndarray, turn: int) -> np.ndarray:
    return cv2.rotate(image, _ROTATIONS[turn]) if turn else image
