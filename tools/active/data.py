"""The paper's two sets of photos, and scoring against their loose labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from trtface import images
from trtface.geometry.boxes import iou

FITTED = 50  # Caltech photos, as in the paper; the rest are measured
HIT_IOU = 0.25


class Labelled(NamedTuple):
    image: np.ndarray
    boxes: np.ndarray


def caltech(data: Path) -> tuple[list[Labelled], list[Labelled]]:
    """Enlarged to the paper's 896x592: those to fit on, and those to measure."""
    photos = [
        Labelled(
            cv2.resize(images.read_image(data / "caltech/images" / name), (896, 592), interpolation=cv2.INTER_CUBIC),
            2 * boxes,
        )
        for name, boxes in _boxes(data / "caltech/boxes.txt").items()
    ]
    order = np.random.default_rng(0).permutation(len(photos))
    return [photos[index] for index in order[:FITTED]], [photos[index] for index in order[FITTED:]]


def mit_cmu(data: Path) -> list[Labelled]:
    boxes = _boxes(data / "mitcmu/ground_truth_bboxes.txt")
    paths = sorted((data / "mitcmu/test_jpg").iterdir())
    return [Labelled(images.read_image(path), boxes.get(path.name, np.zeros((0, 4)))) for path in paths]


def judged(photos: Sequence[Labelled], found: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """From rows of a box and a score: the best score on each face that is hit, and the scores of the false boxes."""
    hits, false = [], []
    for photo, rows in zip(photos, found, strict=True):
        overlap = iou(photo.boxes, rows[:, :4]) >= HIT_IOU
        hits += [rows[row, 4].max() for row in overlap if row.any()]
        false += rows[~overlap.any(axis=0), 4].tolist()
    return np.array(hits), np.array(false)


def roc(photos: Sequence[Labelled], found: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """False boxes, and the detection rate."""
    hits, false = judged(photos, found)
    scores = np.unique(np.concatenate([hits, false]))[::-1, None]
    return (false >= scores).sum(axis=1), (hits >= scores).sum(axis=1) / sum(len(photo.boxes) for photo in photos)


def _boxes(path: Path) -> dict[str, np.ndarray]:
    table: dict[str, list[list[str]]] = {}
    for name, *box in map(str.split, filter(str.strip, path.read_text().splitlines())):
        table.setdefault(name, []).append(box)
    return {name: np.array(rows, float) for name, rows in table.items()}
