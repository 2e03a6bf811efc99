import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trtface import Detections
from trtface.measure.precision_recall import Truth, curves


def by_the_protocol(truths, found, subset):
    """WIDER FACE's procedure, one detection and one threshold at a time."""
    every = np.concatenate([faces.scores for faces in found]).astype(float)
    outcomes = []
    for truth, faces in zip(truths, found, strict=True):
        taken = set()
        for box, score in zip(faces.boxes.astype(float), faces.scores.astype(float), strict=True):
            shared = (
                (np.minimum(truth.boxes[:, 2:], box[2:]) - np.maximum(truth.boxes[:, :2], box[:2]) + 1).clip(0).prod(1)
            )
            areas = (truth.boxes[:, 2:] - truth.boxes[:, :2] + 1).prod(1) + (box[2:] - box[:2] + 1).prod()
            overlap = shared / (areas - shared)
            face = overlap.argmax() if overlap.max(initial=0) >= 0.5 else None
            if face is None or truth.counted[subset][face]:
                outcomes.append(((score - every.min()) / np.ptp(every), face is not None and face not in taken))
                taken.add(face)
    total, points = sum(truth.counted[subset].sum() for truth in truths), [(0, 0)]
    for step in range(1, 1001):
        if hits := [hit for score, hit in outcomes if score >= 1 - step / 1000]:
            points.append((sum(hits) / max(total, 1), sum(hits) / len(hits)))
    recall, precision = np.array(points).T
    return sum((recall[i] - recall[i - 1]) * precision[i:].max() for i in range(1, len(points)))


@given(st.integers(0, 9999))
def test_average_precision_follows_the_protocol(seed):
    rng = np.random.default_rng(seed)
    truths, found = [], []
    for count in (6, 0, 3):
        corners = rng.integers(0, 30, (count + 2, 2))
        boxes = np.hstack([corners, corners + rng.integers(4, 20, corners.shape)]).astype(np.float32)
        truths.append(Truth(boxes[:count], {"some": rng.random(count) < 0.6}))
        guesses = boxes[rng.integers(len(boxes), size=9)] + rng.integers(-1, 2, (9, 4))
        found.append(Detections(guesses.astype(np.float32), -np.sort(-rng.random(9)).astype(np.float32)))
    assert curves(truths, found)["some"].average_precision == pytest.approx(by_the_protocol(truths, found, "some"))


@pytest.mark.parametrize("detections", [0, 1])
def test_none_or_one_detection(detections):
    box = np.float32([[0, 0, 9, 9]])
    found = Detections(box[:detections], np.float32([0.7])[:detections])
    assert curves([Truth(box, {"all": np.array([True])})], [found])["all"].average_precision == detections
