"""Average precision by WIDER FACE's protocol, which also scores users' own labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trtface.detections import Detections
from trtface.geometry.boxes import grown, iou

_THRESHOLDS = 1 - np.arange(1, 1001) / 1000


@dataclass(frozen=True, eq=False)
class Truth:
    boxes: np.ndarray
    counted: dict[str, np.ndarray]  # for each subset, which of the boxes are in it


@dataclass(frozen=True, eq=False)
class Curve:
    faces: int
    recall: np.ndarray
    precision: np.ndarray

    @property
    def average_precision(self) -> float:
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float(np.diff(self.recall, prepend=0) @ envelope)


def curves(truths: Sequence[Truth], found: Sequence[Detections]) -> dict[str, Curve]:
    scores = np.concatenate([faces.scores for faces in found]).astype(float)
    if len(scores):
        spread = np.ptp(scores)
        scores = (scores - scores.min()) / spread if spread else np.ones_like(scores)

    # Each detection goes to the face that it overlaps most, even one already taken. Faces are numbered
    # through the whole set, and -1 is none.
    matches, first = [], 0
    for truth, faces in zip(truths, found, strict=True):
        match = np.full(len(faces), -1)
        if len(truth.boxes):
            overlap = iou(grown(faces.boxes.astype(float)), grown(truth.boxes.astype(float)))
            match = np.where(overlap.max(axis=1) >= 0.5, first + overlap.argmax(axis=1), -1)
        matches.append(match)
        first += len(truth.boxes)
    match = np.concatenate(matches)
    is_first = np.zeros(len(match), bool)
    is_first[np.unique(match, return_index=True)[1]] = True

    def passing(which: np.ndarray) -> np.ndarray:
        return which.sum() - np.searchsorted(np.sort(scores[which]), _THRESHOLDS)

    result = {}
    for subset in truths[0].counted:
        counted = np.concatenate([*(truth.counted[subset] for truth in truths), [False]])
        # A detection of a face outside the subset is neither right nor wrong.
        hits, claims = passing(counted[match] & is_first), passing(counted[match] | (match < 0))
        total = int(counted.sum())
        result[subset] = Curve(total, hits / max(total, 1), hits / np.maximum(claims, 1))
    return result
