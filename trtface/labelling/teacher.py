"""What a teacher model says about one picture, from two looks at it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from trtface.detections import Detections
from trtface.detector import Detector
from trtface.geometry.boxes import iou, sides
from trtface.geometry.passes import resize, scale_size, size_of
from trtface.geometry.postprocess import merge

# The second look is in a mirror, at the scale that comes nearest to this long side.
_SECOND_SIDE, _SECOND_SCALES = 640, (0.7, 1.5)
_SAME_FACE_IOU = 0.35
_UNRELATED_IOU = 0.1
_SMALLEST_FALSE_ALARM = 12  # pixels; a smaller box may be a face that the teacher cannot see


@dataclass(frozen=True)
class Verdict:
    faces: Detections
    doubtful: np.ndarray  # bool, for each face
    false_alarms: np.ndarray  # boxes (N, 4)


@dataclass(frozen=True)
class Teacher:
    detector: Detector  # with a threshold below `doubtful_from`, so that a weak second look still counts
    sure_from: float  # the mean score of the two looks from which a box is a face
    doubtful_from: float  # the score in either look from which a box is not background
    student: Detector | None = None

    def __call__(self, image: np.ndarray) -> Verdict:
        looks = [self.detector(image), self._second_look(image)]
        leaders = merge(looks, _SAME_FACE_IOU)
        faces = _averaged(leaders[leaders.scores >= self.doubtful_from], looks).best_first()
        return Verdict(faces, faces.scores < self.sure_from, self._false_alarms(image, faces))

    def _second_look(self, image: np.ndarray) -> Detections:
        size = size_of(image)
        scaled = scale_size(size, float(np.clip(_SECOND_SIDE / max(size), *_SECOND_SCALES)))
        faces = self.detector(cv2.flip(resize(image, scaled), 1))
        return faces.mirrored(scaled[0]).scaled(size[0] / scaled[0], size[1] / scaled[1])

    def _false_alarms(self, image: np.ndarray, faces: Detections) -> np.ndarray:
        boxes = self.student(image).boxes if self.student else faces.boxes[:0]
        alone = iou(boxes, faces.boxes).max(axis=1, initial=0) < _UNRELATED_IOU
        return boxes[alone & (sides(boxes).min(axis=1) >= _SMALLEST_FALSE_ALARM)]


def _averaged(leaders: Detections, looks: list[Detections]) -> Detections:
    """Each face as the score-weighted mean of its looks. A look that missed it counts as a score of zero."""
    if len(leaders) == 0:
        return leaders
    matched, weights = [], []
    for look in filter(len, looks):
        overlap = iou(leaders.boxes, look.boxes)
        matched.append(look[overlap.argmax(axis=1)])
        weights.append(matched[-1].scores * (overlap.max(axis=1) > _SAME_FACE_IOU))
    total = np.sum(weights, axis=0)

    def mean(field: str) -> np.ndarray:
        return np.einsum("lf,lf...->f...", weights / total, [getattr(look, field) for look in matched])

    points = None if leaders.landmarks is None else mean("landmarks")
    return replace(leaders, boxes=mean("boxes"), scores=total / len(looks), landmarks=points)
