"""Time on one thread, beside OpenCV's Haar cascade and our own dense pass."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tools.active.data import Labelled, judged
from trtface import Detections, Detector, files, images
from trtface.constants import BUNDLED_PHOTO
from trtface.geometry.boxes import iou
from trtface.geometry.passes import Pass, resize, scale_size, size_of
from trtface.measure.plots import plot_curves

_SIDES = (320, 480, 640, 960, 1280)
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


def budgets(data: Path, folder: Path, model: str, count: int = 100) -> Iterator[str]:
    """The time of each shrunken pass is the search's budget. The faces to find are those of a whole dense pass."""
    paths = files.find(data / "wider_dev/images", images.SUFFIXES)
    pictures = [_as_1080p(images.read_image(path)) for path in paths[:: max(1, len(paths) // count)][:count]]
    truth, dense_times = timed(ours(model, backend="cpu"), pictures)
    lines: dict[str, list[tuple[float, float]]] = {"dense, shrunk": [], "active": []}

    def race(line: str, **settings: Any) -> tuple[float, np.ndarray]:
        found, milliseconds = timed(ours(model, **settings), pictures)
        share = float((best_overlaps(truth, found) >= 0.3).mean())
        lines.setdefault(line, []).append((milliseconds.mean(), share))
        return share, milliseconds

    for side in _SIDES:
        to_beat, milliseconds = race("dense, shrunk", backend="cpu", max_side=side)
        budget = float(milliseconds.mean())
        share, milliseconds = race("active", backend="active", budget_ms=budget)
        yield (
            f"1080p, max_side {side}: {to_beat:.3f} of the faces in {budget:.1f} ms; active {share:.3f} "
            f"in {milliseconds.mean():.1f} ms, {(milliseconds <= 1.2 * budget).mean():.0%} within 1.2 times the budget"
        )
    curves = {name: tuple(np.array(points).T) for name, points in lines.items()}
    plot_curves(folder / "recall-time.png", "WIDER photos at 1080p, one thread", ("ms", "share of the faces"), curves)
    share, milliseconds = race("no budget", backend="active")
    yield f"1080p, no budget: dense {dense_times.mean():.1f} ms; active {share:.3f} in {milliseconds.mean():.1f} ms"


def crowd(model: str) -> Iterator[str]:
    """The bundled photo's rows of faces, repeated."""
    picture = np.tile(resize(images.read_image(BUNDLED_PHOTO)[100:280], (640, 112)), (12, 3, 1))
    finders = [ours(model, backend=backend) for backend in ("cpu", "active")]
    for finder in finders:
        finder.expect(*size_of(picture))
    (truth, slow), (found, fast) = (timed(finder, [picture] * 10) for finder in finders)
    yield (
        f"a crowd: dense {len(truth[0])} faces in {np.median(slow):.1f} ms; "
        f"active {len(found[0])} in {np.median(fast):.1f} ms"
    )


def best_overlaps(faces: list[Detections], others: list[Detections]) -> np.ndarray:
    """For each face of each picture, its best IoU with the others there."""
    pairs = zip(faces, others, strict=True)
    return np.concatenate([iou(a.boxes, b.boxes).max(axis=1, initial=0) for a, b in pairs])


def _haar(classifier, image: np.ndarray) -> Detections:
    rows = np.reshape(classifier.detectMultiScale(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), minSize=(100, 100)), (-1, 4))
    return Detections(np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:]]), np.ones(len(rows)))


def _as_1080p(image: np.ndarray) -> np.ndarray:
    scaled = scale_size(size_of(image), min(1920 / image.shape[1], 1080 / image.shape[0]))
    return Pass(scaled, (1920, 1080)).render(resize(image, scaled))
