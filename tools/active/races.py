"""Wall-clock time on one thread, beside OpenCV's Haar cascade and our own dense pass."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from tools.active.data import Labelled, judged
from trtface import Detections, Detector, files, images
from trtface.geometry.boxes import iou
from trtface.geometry.passes import Pass, resize, scale_size, size_of
from trtface.measure.plots import plot_curves

_BUDGETS = (1, 2, 3, 5, 10, 20)
ours = partial(Detector, threads=1)


def timed(find: Callable[[np.ndarray], Detections], pictures: list[np.ndarray]) -> tuple[list[Detections], np.ndarray]:
    found, milliseconds = [], []
    for picture in [*pictures[:3], *pictures]:
        began = time.perf_counter()
        found.append(find(picture))
        milliseconds.append(1e3 * (time.perf_counter() - began))
    return found[3:], np.array(milliseconds[3:])


def large_faces(photos: list[Labelled]) -> Iterator[str]:
    finders: dict[str, Callable[[np.ndarray], Detections]] = {}
    if hasattr(cv2, "CascadeClassifier"):
        for kind in ("default", "alt"):
            classifier = cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_frontalface_{kind}.xml")
            finders[f"OpenCV's Haar cascade, {kind}"] = partial(_haar, classifier)
    else:
        yield "OpenCV's Haar cascade is not measured: it needs OpenCV 4"
    finders["active, edges and cascade"] = ours(backend="active", oracle="cascade", min_face=100)
    finders["active, network"] = ours(backend="active", min_face=100)
    finders["dense"] = ours(backend="cpu", min_face=100)
    for name, find in finders.items():
        found, milliseconds = timed(find, [photo.image for photo in photos])
        hits, false = judged(photos, [np.column_stack([faces.boxes, faces.scores]) for faces in found])
        counts = f"{len(hits)} of {len(photos)}, {len(false)} false"
        yield f"Caltech, faces from 100 px, {name}: {counts}, {milliseconds.mean():.2f} ms"


def budgets(data: Path, folder: Path, count: int = 150) -> Iterator[str]:
    """Photos of crowds and close-ups at 1080p. The faces to find are those of an unhurried dense pass."""
    paths = files.find(data / "wider_dev/images", images.SUFFIXES)
    pictures = [_as_1080p(images.read_image(path)) for path in paths[:: max(1, len(paths) // count)]]
    truth, lines = ours(backend="cpu")(pictures), {}
    runs = [
        ("dense, shrunk", f"max_side {side}", {"backend": "cpu", "max_side": side})
        for side in (320, 480, 640, 960, 1280)
    ]
    runs += [("dense, shrunk", "whole", {"backend": "cpu"})]
    runs += [
        ("active, network", f"budget {budget} ms", {"backend": "active", "budget_ms": budget}) for budget in _BUDGETS
    ]
    runs += [("active, network", "no budget", {"backend": "active"})]
    runs += [
        ("active, cascade", f"budget {budget} ms", {"backend": "active", "oracle": "cascade", "budget_ms": budget})
        for budget in (2, 10, 50)
    ]
    for line, name, settings in runs:
        found, milliseconds = timed(ours(**settings), pictures)
        recall = share_found(truth, found, 0.3)
        lines.setdefault(line, []).append((milliseconds.mean(), recall))
        budget = settings.get("budget_ms")
        kept = f", {(milliseconds <= 1.2 * budget).mean():.0%} within 1.2 times the budget" if budget else ""
        yield f"1080p, {line}, {name}: recall {recall:.3f}, {milliseconds.mean():.2f} ms{kept}"
    curves = {name: tuple(np.array(points).T) for name, points in lines.items()}
    plot_curves(folder / "recall-time.png", "WIDER photos at 1080p, one thread", ("ms", "recall"), curves, xscale="log")


def share_found(truth: list[Detections], found: list[Detections], least_iou: float) -> float:
    pairs = zip(truth, found, strict=True)
    return float(np.concatenate([(iou(a.boxes, b.boxes) >= least_iou).any(axis=1) for a, b in pairs]).mean())


def _haar(classifier, image: np.ndarray) -> Detections:
    rows = np.reshape(classifier.detectMultiScale(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), minSize=(100, 100)), (-1, 4))
    return Detections(np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:]]), np.ones(len(rows)))


def _as_1080p(image: np.ndarray) -> np.ndarray:
    scaled = scale_size(size_of(image), min(1920 / image.shape[1], 1080 / image.shape[0]))
    return Pass(scaled, (1920, 1080)).render(resize(image, scaled))
