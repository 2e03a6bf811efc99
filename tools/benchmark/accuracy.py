"""Accuracy on the public sets, for each contender on the same photos and by the same scoring."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from tools.benchmark.contenders import Contender, run
from trtface import Detections, images
from trtface.geometry.boxes import iou, sides
from trtface.graph.model import Model
from trtface.labels.photo import LabelledPhoto
from trtface.measure import fddb, wider
from trtface.measure.evaluation import unseen
from trtface.measure.landmarks import relative_errors
from trtface.measure.precision_recall import Truth, curves

_FACE_SIZES = (0, 12, 24, 48, 96, 192, np.inf)
_SKIN_TYPES = {"I": "I-II", "II": "I-II", "III": "III-IV", "IV": "III-IV", "V": "V-VI", "VI": "V-VI"}
_MTFL_PADDING = 37  # its crops are so tight that some detectors would miss the face


def wider_truths(data: Path, model: Model) -> dict[LabelledPhoto, Truth]:
    truths = wider.read_validation_set(data / "wider_dev")
    return {photo: truths[photo] for photo in unseen(truths, model.photos, unique_names=True)}


def average_precision(truths: dict[LabelledPhoto, Truth], contender: Contender, max_side: int = 640) -> str:
    return _scores(list(truths.values()), run(contender.open(max_side), [photo.path for photo in truths]))


def on_wider(data: Path, truths: dict[LabelledPhoto, Truth], contender: Contender) -> Iterator[str]:
    yield f"WIDER AP, {len(truths)} photos, long side 640: {average_precision(truths, contender)}"
    found = run(contender.open(0), [photo.path for photo in truths])
    yield f"at native size: {_scores(list(truths.values()), found)}"
    yield f"by face size: {_scores([_by_size(truth) for truth in truths.values()], found)}"
    clear = {photo: faces[faces.scores >= contender.threshold] for photo, faces in zip(truths, found, strict=True)}
    yield from _by_group(data / "wider_dev/demographics.csv", clear)
    for threshold in sorted({0.2, 0.3, 0.4, 0.45, 0.5, 0.6, contender.threshold}):
        kept = curves(list(truths.values()), [faces[faces.scores >= threshold] for faces in found])
        pairs = np.array([(curve.precision[-1], curve.recall[-1]) for curve in kept.values()])
        mean_f1 = (2 * pairs.prod(axis=1) / pairs.sum(axis=1)).mean()
        yield "threshold {}: precision {:.2f} and recall {:.2f} on hard, mean F1 {:.3f}".format(
            threshold, *pairs[-1], mean_f1
        )


def on_fddb(data: Path, contender: Contender) -> Iterator[str]:
    folds = fddb.read_folds(data / "fddb")
    found = run(contender.open(None), [photo.path for photo in folds])
    roc = fddb.roc(folds, found, fddb.cross_fitted_ellipses(folds, found))
    quoted = fddb.quoted_false_positives(len(folds))
    rates = (f"{roc.at(count)[0]:.3f} at {count}" for count in (quoted // 10, quoted // 5, quoted))
    yield f"FDDB recall by false positives: {', '.join(rates)}"


def on_mtfl(data: Path, contender: Contender) -> Iterator[str]:
    """Each crop is scored by the best face whose box holds the middle of its labelled points."""
    find, errors, rows = contender.open(None), [], (data / "mtfl/testing.txt").read_text().splitlines()
    rows = [row.split() for row in rows if row.strip()]
    for name, *numbers in rows:
        labels = np.array(numbers[:10], float).reshape(2, 5).T + _MTFL_PADDING
        faces = find(cv2.copyMakeBorder(images.read_image(data / "mtfl" / name), *[_MTFL_PADDING] * 4, 0))
        middle = labels.mean(axis=0)
        faces = faces[((faces.boxes[:, :2] < middle) & (middle < faces.boxes[:, 2:])).all(axis=1)]
        if faces.landmarks is not None:
            errors += relative_errors(faces.landmarks[:1], labels[None]).tolist()
    if errors:
        yield f"MTFL landmark error, {len(errors)} of {len(rows)} faces: mean {np.mean(errors):.3f}"


def _scores(truths: list[Truth], found: list[Detections]) -> str:
    return ", ".join(f"{name} {curve.average_precision:.3f}" for name, curve in curves(truths, found).items())


def _by_size(truth: Truth) -> Truth:
    size = sides(truth.boxes).max(axis=1)
    bands = pairwise(_FACE_SIZES)
    return Truth(truth.boxes, {f"{a}-{b} px": truth.counted["hard"] & (size >= a) & (size < b) for a, b in bands})


def _by_group(demographics: Path, found: dict[LabelledPhoto, Detections]) -> Iterator[str]:
    hits = {photo.path.name: (iou(photo.boxes, faces.boxes) >= 0.5).any(axis=1) for photo, faces in found.items()}
    with demographics.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if Path(row["file"]).name in hits]
    for column in ("perceived_skin", "perceived_age", "perceived_gender"):
        groups = defaultdict(list)
        for row in rows:
            groups[_SKIN_TYPES.get(row[column], row[column])].append(hits[Path(row["file"]).name][int(row["face"])])
        groups.pop("Not Sure", None)
        recalls = (f"{name} {np.mean(own):.3f} of {len(own)}" for name, own in sorted(groups.items()))
        yield f"recall by {column}: {', '.join(recalls)}"
