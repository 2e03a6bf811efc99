"""How far landmarks lie from their labels."""

from collections.abc import Sequence

import numpy as np

from trtface.detections import Detections
from trtface.geometry.boxes import iou
from trtface.labels.photo import LabelledPhoto

_SAME_FACE_IOU = 0.5
_LEAST_EYE_DISTANCE = 4  # pixels; in a tiny face or a full profile, dividing by it would say nothing


def relative_errors(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each face (N, 5, 2), the mean distance of its points from their labels, over that between the eyes."""
    return np.linalg.norm(points - labels, axis=2).mean(axis=1) / np.linalg.norm(labels[:, 0] - labels[:, 1], axis=1)


def best_matches(boxes: np.ndarray, faces: Detections) -> tuple[np.ndarray, Detections]:
    """Which of the boxes were found, and for each of those the highest-scoring face on it."""
    hits = iou(boxes, faces.boxes) >= _SAME_FACE_IOU
    found = np.asarray(hits.any(axis=1))
    return found, faces[hits[found].argmax(axis=1)] if found.any() else faces[:0]


def landmark_errors(photos: Sequence[LabelledPhoto], found: Sequence[Detections]) -> np.ndarray:
    """Of each face that was found and has all five points labelled."""
    errors = [np.zeros(0)]
    for photo, faces in zip(photos, found, strict=True):
        matched, best = best_matches(photo.boxes, faces)
        labels = photo.landmarks[matched]
        usable = ~photo.ignored[matched] & np.isfinite(labels).all(axis=(1, 2))
        usable &= np.linalg.norm(labels[:, 0] - labels[:, 1], axis=1) >= _LEAST_EYE_DISTANCE
        if best.landmarks is not None:
            errors.append(relative_errors(best.landmarks[usable], labels[usable]))
    return np.concatenate(errors)
