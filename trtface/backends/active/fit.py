"""Fitting a network's answers, by comparing its passes over shrunken photos with its dense pass. No label is needed."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from trtface.backends.active.answers import SHOWN_SIZES, Answers
from trtface.backends.active.candidates import longer_sides
from trtface.backends.active.network import weakest_score
from trtface.backends.active.questions import shrunk
from trtface.backends.cpu import CpuBackend
from trtface.errors import TrtfaceError
from trtface.geometry.boxes import iou
from trtface.geometry.passes import scale_size, size_of
from trtface.pixels import Pixels

_SCALES = (0.5, 0.35, 0.25, 0.125)
_SAME_FACE = 0.3  # IoU
_LEAST_FACES = 10
_USUAL_WEIGHT = 10  # the usual answers count as this many boxes, for sizes that the photos hardly have
_LEAST_SPREAD = 0.02


def fit(photos: Iterable[np.ndarray], cpu: CpuBackend, usual: Answers) -> tuple[Answers, int]:
    """Also gives the number of faces that it learnt from."""
    contract, weakest = cpu.contract, weakest_score(cpu.contract)
    cpu.selection = replace(cpu.selection, threshold=weakest / 2)
    faces, noticed, scored = 0, [], []
    for image in photos:
        [dense] = cpu([Pixels.of(image)])
        real = dense.scores >= contract.threshold
        faces += int(real.sum())
        for scale in _SCALES:
            [coarse] = cpu([Pixels.of(shrunk(image, scale_size(size_of(image), scale)))])
            coarse = coarse[coarse.scores >= weakest]
            same = iou(dense.boxes * scale, coarse.boxes) >= _SAME_FACE
            noticed.append(np.column_stack([longer_sides(dense.boxes) * scale, same.any(axis=1)])[real])
            truths = (same * dense.scores[:, None]).max(axis=0, initial=0)
            scored.append(np.column_stack([longer_sides(coarse.boxes), coarse.scores, truths]))
    if faces < _LEAST_FACES:
        raise TrtfaceError(
            f"The model finds {faces} faces in the photos, and fitting needs {_LEAST_FACES}.", "Add photos with faces."
        )
    reliable = contract.face_sizes.reliable
    groups = zip(_by_size(noticed, reliable), _by_size(scored, reliable), *usual, strict=True)
    shares, *lines = np.array([_fit_size(*group) for group in groups]).T
    return Answers(np.maximum.accumulate(shares), *lines), faces


def _by_size(parts: list[np.ndarray], reliable: float) -> list[np.ndarray]:
    """Rows that begin with a size in pixels, grouped by the nearest of SHOWN_SIZES."""
    rows = np.concatenate(parts)
    nearest = np.searchsorted(reliable * np.sqrt(SHOWN_SIZES[1:] * SHOWN_SIZES[:-1]), rows[:, 0])
    return [rows[nearest == index, 1:] for index in range(len(SHOWN_SIZES))]


def _fit_size(
    noticed: np.ndarray, scored: np.ndarray, share: float, offset: float, slope: float, spread: float
) -> tuple[float, ...]:
    even = np.linspace(0, 1, _USUAL_WEIGHT)
    scores, truths = np.vstack([scored, np.column_stack([even, offset + slope * even])]).T
    slope, offset = np.polyfit(scores, truths, 1)
    variance = (np.square(offset + slope * scores - truths).sum() + _USUAL_WEIGHT * spread**2) / len(scores)
    share = (noticed.sum() + _USUAL_WEIGHT * share) / (len(noticed) + _USUAL_WEIGHT)
    return share, offset, slope, max(np.sqrt(variance), _LEAST_SPREAD)
