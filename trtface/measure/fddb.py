"""FDDB: its folds, its discrete and continuous ROC curves, and its submission format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from trtface import files, images
from trtface.detections import Detections
from trtface.errors import TrtfaceError, import_extra
from trtface.geometry.boxes import iou
from trtface.labels.photo import LabelledPhoto, numbers
from trtface.measure.ellipses import EllipseRegressor, extents
from trtface.measure.wider import rectangle_block

_ALL_PHOTOS, _QUOTED_FALSE_POSITIVES = 2845, 1000


class FoldPhoto(LabelledPhoto):
    def __init__(self, name: str, path: Path, fold: str, ellipses: np.ndarray) -> None:
        super().__init__(name, path, extents(ellipses), np.zeros(len(ellipses), bool))
        self.fold, self.ellipses = fold, ellipses


@dataclass(frozen=True, eq=False)
class Roc:
    """One point for each score, falling."""

    faces: int
    false_positives: np.ndarray
    discrete: np.ndarray
    continuous: np.ndarray

    def at(self, false_positives: int) -> tuple[float, float]:
        last = np.flatnonzero(self.false_positives <= false_positives)[-1]
        return float(self.discrete[last]), float(self.continuous[last])


def quoted_false_positives(photos: int) -> int:
    """Papers quote 1,000 on the whole set; a part of it gets its share."""
    return round(_QUOTED_FALSE_POSITIVES * photos / _ALL_PHOTOS)


def read_folds(folder: Path, truth_folder: Path | None = None) -> list[FoldPhoto]:
    """Those of its photos that are anywhere below `folder`."""
    # A photo's name is year/month/day/big/img_N.
    present = {"/".join(path.with_suffix("").parts[-5:]): path for path in files.find(folder, images.SUFFIXES)}
    photos: dict[str, FoldPhoto] = {}
    for path in files.find(truth_folder or folder, frozenset({".txt"})):
        if match := re.fullmatch(r"FDDB-fold-(\d+)-ellipseList\.txt", path.name):
            for name, ellipses in _read_ellipses(path).items():
                if name in present:
                    photos[name] = FoldPhoto(name, present[name], match[1], ellipses)
    if not photos:
        raise TrtfaceError(f"{folder} holds no labelled photo of FDDB.", "Unpack FDDB-folds and originalPics into it.")
    return list(photos.values())


def cross_fitted_ellipses(photos: Sequence[FoldPhoto], found: Sequence[Detections]) -> list[np.ndarray]:
    """Each fold's boxes go through a regressor fitted on the other folds, so that none sees its own truth."""
    groups = [photo.fold for photo in photos]
    if len(set(groups)) == 1:
        groups = [str(index % 2) for index in range(len(photos))]
    examples = []
    for photo, faces in zip(photos, found, strict=True):
        overlap = iou(photo.boxes, faces.boxes) >= 0.4
        met = overlap.any(axis=1)
        best_scoring = overlap[met].argmax(axis=1) if met.any() else []
        examples.append(np.hstack([faces.boxes[best_scoring], photo.ellipses[met]]))
    regressors = {}
    for group in set(groups):
        others = [each for each, own in zip(examples, groups, strict=True) if own != group]
        table = np.concatenate([np.zeros((0, 9)), *others])
        regressors[group] = EllipseRegressor.fit(table[:, :4], table[:, 4:])
    return [regressors[group](faces.boxes) for group, faces in zip(groups, found, strict=True)]


def roc(photos: Sequence[FoldPhoto], found: Sequence[Detections], shapes: Sequence[np.ndarray]) -> Roc:
    """`shapes` are each photo's detections as boxes or as ellipses."""
    assign = import_extra("scipy.optimize", "eval").linear_sum_assignment
    gains = []  # what each detection adds to its photo's hits and summed overlap
    for photo, detected in zip(photos, shapes, strict=True):
        overlap = _overlaps(photo, detected)
        gain, total = np.zeros((len(detected), 2)), np.zeros(2)
        for index in np.flatnonzero(overlap.any(axis=0)):
            matched = overlap[assign(overlap[:, : index + 1], maximize=True)]
            gain[index] = np.array([(matched > 0.5).sum(), matched.sum()]) - total
            total += gain[index]
        gains.append(gain)
    scores = np.concatenate([faces.scores for faces in found])
    order = np.argsort(-scores, kind="stable")
    hits, overlaps = np.vstack([np.zeros(2), np.concatenate(gains)[order]]).cumsum(axis=0).T
    points = np.flatnonzero(np.diff(scores[order], prepend=np.inf, append=-np.inf))  # ties pass together
    faces = sum(len(photo.ellipses) for photo in photos)
    return Roc(faces, points - hits[points], hits[points] / max(faces, 1), overlaps[points] / max(faces, 1))


def write_submission(
    folder: Path, photos: Sequence[FoldPhoto], found: Sequence[Detections], shapes: Sequence[np.ndarray]
) -> None:
    folds: dict[str, list[str]] = {}
    for photo, faces, detected in zip(photos, found, shapes, strict=True):
        rows = [" ".join(f"{value:.6f}" for value in row) + "\n" for row in np.column_stack([detected, faces.scores])]
        ellipses = f"{photo.name}\n{len(rows)}\n{''.join(rows)}"
        folds.setdefault(photo.fold, []).append(
            ellipses if detected.shape[1] == 5 else rectangle_block(photo.name, faces)
        )
    for fold, blocks in folds.items():
        files.write_bytes(folder / f"fold-{fold}-out.txt", "".join(blocks).encode())


def _read_ellipses(path: Path) -> dict[str, np.ndarray]:
    lines = iter(line.strip() for line in files.read_text(path).splitlines() if line.strip())
    table = {}
    for name in lines:
        try:
            rows = [numbers(next(lines))[:5] for _ in range(int(next(lines)))]
            table[name] = np.array(rows, float).reshape(len(rows), 5)
        except (StopIteration, ValueError) as error:
            raise TrtfaceError(f"{path} is damaged at {name[:60]}.", "Unpack FDDB-folds again.") from error
    return table


def _overlaps(photo: FoldPhoto, detected: np.ndarray) -> np.ndarray:
    """Intersection over union of pixel masks inside the photo, (faces, detections)."""
    size = images.upright_size(photo.path)
    outer = extents(detected) if detected.shape[1] == 5 else detected
    overlap = np.zeros((len(photo.ellipses), len(detected)))
    for face, index in np.argwhere(iou(photo.boxes, outer) > 0):
        corners = np.vstack([photo.boxes[face], outer[index]]).reshape(-1, 2)
        low, high = np.clip([corners.min(axis=0) - 1, corners.max(axis=0) + 2], 0, size).astype(int)
        a, b = (_mask(shape, low, np.maximum(high - low, 1)) for shape in (photo.ellipses[face], detected[index]))
        overlap[face, index] = cv2.countNonZero(a & b) / max(cv2.countNonZero(a | b), 1)
    return overlap


def _mask(shape: np.ndarray, origin: np.ndarray, size: np.ndarray) -> np.ndarray:
    mask = np.zeros(size[::-1], np.uint8)
    if len(shape) == 4:
        x1, y1, x2, y2 = (shape.astype(int) - np.tile(origin, 2)).tolist()
        cv2.rectangle(mask, (x1, y1), (x2, y2), 1, cv2.FILLED)
    else:
        centre, radii = (shape[3:].astype(int) - origin).tolist(), shape[:2].astype(int).tolist()
        cv2.ellipse(mask, centre, radii, 180 - np.degrees(shape[2]), 0, 360, 1, cv2.FILLED)
    return mask
