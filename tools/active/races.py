"""Time on one thread, beside OpenCV's Haar cascade and our own dense pass."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from tools.active.data import Labelled, judged
from trtface import Detections, Detector, files, images
from trtface.constants import BUNDLED_PHOTO
from trtface.geometry.boxes import iou
from trtface.geometry.passes import Pass, resize, scale_size, size_of
from trtface.measure.plots import plot_curves

_SIDES = (320, 480, 640, 960, 1280)
_WARM_UP = 3
_TRIES, _SAME_SPEED = 6, 0.06  # a race is run again if the machine's speed has changed since its budget was timed
_FULL_HD = (1920, 1080)
Finder = Callable[[np.ndarray], Detections]
ours = partial(Detector, threads=1)


def in_turns(finders: Sequence[Finder], pictures: list[np.ndarray]) -> list[tuple[list[Detections], np.ndarray]]:
    """Each one's faces and milliseconds. Taking turns, they meet the same changes in the machine's speed."""
    runs: list[list[tuple[Detections, float]]] = [[] for _ in finders]
    for picture in [*pictures[:_WARM_UP], *pictures]:
        for find, run in zip(finders, runs, strict=True):
            began = time.perf_counter()
            run.append((find(picture), 1e3 * (time.perf_counter() - began)))
    return [([faces for faces, _ in run[_WARM_UP:]], np.array([ms for _, ms in run[_WARM_UP:]])) for run in runs]


def large_faces(photos: list[Labelled]) -> Iterator[str]:
    finders: dict[str, Finder] = {}
    if hasattr(cv2, "CascadeClassifier"):
        for kind in ("default", "alt"):
            classifier = cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_frontalface_{kind}.xml")
            finders[f"OpenCV's Haar cascade, {kind}"] = partial(_haar, classifier)
    else:
        yield "OpenCV's Haar cascade is not measured: it needs OpenCV 4"
    finders["active, edges and cascade"] = ours(backend="active", oracle="cascade", min_face=100)
    finders["active, network"] = ours(backend="active", min_face=100)
    finders["dense"] = ours(backend="cpu", min_face=100)
    results = in_turns(list(finders.values()), [photo.image for photo in photos])
    for name, (found, milliseconds) in zip(finders, results, strict=True):
        hits, false = judged(photos, [np.column_stack([faces.boxes, faces.scores]) for faces in found])
        counts = f"{len(hits)} of {len(photos)}, {len(false)} false"
        yield f"Caltech, faces from 100 px, {name}: {counts}, {milliseconds.mean():.2f} ms"


def budgets(data: Path, folder: Path, model: str, count: int = 100) -> Iterator[str]:
    """The time of each shrunken pass is the search's budget. The faces to find are those of a whole dense pass."""
    paths = files.find(data / "wider_dev/images", images.SUFFIXES)
    pictures = [_as_1080p(images.read_image(path)) for path in paths[:: max(1, len(paths) // count)][:count]]
    (truth, slow), (found, fast) = in_turns([ours(model, backend=each) for each in ("cpu", "active")], pictures)

    def share(found: list[Detections]) -> float:
        return float((best_overlaps(truth, found) >= 0.3).mean())

    yield f"1080p, no budget: dense {slow.mean():.1f} ms; active {share(found):.3f} in {fast.mean():.1f} ms"
    rows = []
    for side in _SIDES:
        shrunken = ours(model, backend="cpu", max_side=side)
        shrunken.expect(*_FULL_HD)
        budget = float(in_turns([shrunken], pictures)[0][1].mean())
        for tries_left in reversed(range(_TRIES)):
            active = ours(model, backend="active", budget_ms=budget)
            (to_beat, slow), (found, fast) = in_turns([shrunken, active], pictures)
            if abs(slow.mean() / budget - 1) < _SAME_SPEED or not tries_left:
                break
            budget = float(slow.mean())
        rows.append([(slow.mean(), share(to_beat)), (fast.mean(), share(found))])
        yield (
            f"1080p, max_side {side}, a budget of {budget:.1f} ms: {share(to_beat):.3f} of the faces in "
            f"{slow.mean():.1f} ms; active {share(found):.3f} in {fast.mean():.1f} ms, "
            f"{(fast <= 1.2 * budget).mean():.0%} within 1.2 times the budget"
        )
    curves = dict(zip(("dense, shrunk", "active"), map(tuple, np.transpose(rows, (1, 2, 0))), strict=True))
    plot_curves(folder / "recall-time.png", "WIDER photos at 1080p, one thread", ("ms", "share of the faces"), curves)


def crowd(model: str) -> Iterator[str]:
    """The bundled photo's rows of faces, repeated."""
    picture = np.tile(resize(images.read_image(BUNDLED_PHOTO)[100:280], (640, 112)), (12, 3, 1))
    finders = [ours(model, backend=backend) for backend in ("cpu", "active")]
    for finder in finders:
        finder.expect(*size_of(picture))
    (truth, slow), (found, fast) = in_turns(finders, [picture] * 20)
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
    scaled = scale_size(size_of(image), min(np.divide(_FULL_HD, size_of(image))))
    return Pass(scaled, _FULL_HD).render(resize(image, scaled))
