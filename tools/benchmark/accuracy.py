"""Accuracy beside YuNet, on the same photos and by the same scoring."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from tools.benchmark.peers import YuNetOnOpenVino
from trtface import Detections, Detector, files, images
from trtface.constants import EVALUATION_THRESHOLD
from trtface.geometry.boxes import iou, sides
from trtface.graph.model import Model
from trtface.measure import fddb, wider
from trtface.measure.evaluation import unseen
from trtface.measure.precision_recall import Truth, curves

Find = Callable[[np.ndarray], Detections]
_FACE_SIZES = (0, 12, 24, 48, 96, 192, np.inf)
_EQUAL_RECALL = 0.9


def report(data: Path, model: Model) -> Iterator[str]:
    truths = wider.read_validation_set(data / "wider_dev")
    truths = {photo: truths[photo] for photo in unseen(truths, model.photos, unique_names=True)}
    folds, scenes = fddb.read_folds(data / "fddb"), files.find(data / "no_faces", images.SUFFIXES)

    def ours(precision: str) -> Callable[[int | None], Find]:
        settings = {"backend": "cpu", "precision": precision, "threshold": EVALUATION_THRESHOLD, "threads": 1}
        return lambda side: Detector(model, max_side=side, **settings)

    def yunet(side: int | None) -> Find:
        return YuNetOnOpenVino(data / "yunet", EVALUATION_THRESHOLD, side or 0, fixed=False)

    for name, make in {"trtface INT8": ours("int8"), "trtface FP32": ours("fp32"), "YuNet-n": yunet}.items():
        yield name
        for side in (640, 0):
            found = _run(make(side), [photo.path for photo in truths])
            yield f"  WIDER AP, {len(found)} photos, max_side={side}: {_scores(list(truths.values()), found)}"
        yield f"  by face size, native: {_scores([_by_size(truth) for truth in truths.values()], found)}"
        find = make(None)
        found = _run(find, [photo.path for photo in folds])
        roc = fddb.roc(folds, found, fddb.cross_fitted_ellipses(folds, found))
        quoted = fddb.quoted_false_positives(len(folds))
        for count in (quoted // 10, quoted):
            yield "  FDDB at {} false positives: discrete {:.3f}, continuous {:.3f}".format(count, *roc.at(count))
        threshold = _threshold_at_equal_recall(folds, found)
        alarms = sum(int((faces.scores >= threshold).sum()) for faces in _run(find, scenes))
        yield f"  false alarms in {len(scenes)} scenes, at {_EQUAL_RECALL} recall on FDDB: {alarms}"


def _run(find: Find, paths: list[Path]) -> list[Detections]:
    return [find(images.read_image(path)) for path in paths]


def _scores(truths: list[Truth], found: list[Detections]) -> str:
    return ", ".join(f"{name} {curve.average_precision:.3f}" for name, curve in curves(truths, found).items())


def _by_size(truth: Truth) -> Truth:
    size = sides(truth.boxes).max(axis=1)
    bands = pairwise(_FACE_SIZES)
    return Truth(truth.boxes, {f"{a}-{b} px": truth.counted["hard"] & (size >= a) & (size < b) for a, b in bands})


def _threshold_at_equal_recall(photos: list[fddb.FoldPhoto], found: list[Detections]) -> float:
    best = [
        np.where(iou(photo.boxes, faces.boxes) >= 0.4, faces.scores, 0).max(axis=1, initial=0)
        for photo, faces in zip(photos, found, strict=True)
    ]
    return float(np.quantile(np.concatenate(best), 1 - _EQUAL_RECALL))
