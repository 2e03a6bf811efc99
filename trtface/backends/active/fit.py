"""Fitting a network's answers, by comparing its passes over shrunken photos with its dense pass. No label is needed."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from trtface.backends.active.answers import CLOSE_UP_SIDES, SHOWN_SIZES, Answers
from trtface.backends.active.candidates import longer_sides
from trtface.backends.active.network import weakest_score
from trtface.backends.active.questions import View, shrunk
from trtface.backends.cpu import CpuBackend
from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.geometry.boxes import centres, iou
from trtface.geometry.passes import scale_size, size_of
from trtface.pixels import Pixels

_SCALES = (0.5, 0.35, 0.25, 0.125)
_SAME_FACE = 0.3  # IoU
_LEAST_FACES = 10
_USUAL_WEIGHT = 10  # the usual answers count as this many boxes, for sizes that the photos hardly have
_LEAST_SPREAD = 0.02
_CLOSE_UPS_A_PHOTO = 2  # of its weakest small faces
_BLANK = 32  # pixels round a close-up, in place of its neighbours
_HARMLESS_LOSS = 0.03  # of score


def fit(photos: Iterable[np.ndarray], cpu: CpuBackend, usual: Answers) -> tuple[Answers, int]:
    """Also gives the number of faces that it learnt from."""
    contract, weakest = cpu.contract, weakest_score(cpu.contract)
    cpu.selection = replace(cpu.selection, threshold=weakest / 2)
    faces, noticed, scored, losses = 0, [], [], []
    for image in photos:
        [dense] = cpu([Pixels.of(image)])
        real = dense.scores >= contract.threshold
        faces += int(real.sum())
        small = dense[real & (longer_sides(dense.boxes) <= contract.face_sizes.reliable)]
        losses += [
            _close_up_losses(image, small[row : row + 1], cpu) for row in range(len(small))[-_CLOSE_UPS_A_PHOTO:]
        ]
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
    groups = zip(_by_size(noticed, reliable), _by_size(scored, reliable), *usual.by_size.values(), strict=True)
    shares, offset, slope, spread = np.array([_fit_size(*group) for group in groups]).T
    # Too few small faces prove nothing, and leave the widest close-up.
    enough = np.mean(losses, axis=0) <= _HARMLESS_LOSS if len(losses) >= _LEAST_FACES else []
    least = min(compress(CLOSE_UP_SIDES, enough), default=CLOSE_UP_SIDES[-1])
    return Answers(np.maximum.accumulate(shares), offset, slope, spread, least), faces


def _close_up_losses(image: np.ndarray, face: Detections, cpu: CpuBackend) -> list[float]:
    """How far one face's score falls in a close-up of each of CLOSE_UP_SIDES."""
    [(x, y)], losses = centres(face.boxes).tolist(), []
    for side in CLOSE_UP_SIDES:
        pixels, (_, _, left, top) = View.around(x, y, 1, (side, side), size_of(image)).pixels(image)
        [seen] = cpu([Pixels.of(np.pad(pixels, ((_BLANK, _BLANK), (_BLANK, _BLANK), (0, 0))))])
        same = iou(face.boxes, seen.shifted(left - _BLANK, top - _BLANK).boxes)[0] >= _SAME_FACE
        losses.append(float(face.scores[0] - seen.scores[same].max(initial=0)))
    return losses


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
