"""The paper's sections 3 and 4."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tools.active.data import Labelled, judged, mit_cmu, roc
from tools.active.sliding_window import sliding_window
from trtface.backends.active.paper import loop
from trtface.backends.active.paper.model import SearchModel
from trtface.backends.active.paper.poses import SIZES, SMALLEST
from trtface.backends.active.paper.search import PaperSearch, view_of
from trtface.geometry.passes import scale_size, size_of
from trtface.geometry.planner import Coverage
from trtface.measure.plots import plot_curves

STOP_VOTES = loop.SURE_VOTES  # for the first face to end a search
_SMALLEST_ON_CALTECH = 100


def first_face(search: PaperSearch, image: np.ndarray, smallest: float) -> tuple[np.ndarray, int]:
    view = view_of(image, (0, 0, *size_of(image)), SMALLEST / smallest)
    counts, rows = search.tree.counts, np.zeros((0, 5))
    for _ in search.steps(view, 1 << 30, left_over=0):
        if (sure := search.tree.faces[: counts[loop.FACES], 3] >= STOP_VOTES).any():
            faces = search.found(view)[sure]
            rows = np.column_stack([faces.boxes, faces.scores])
            break
    return rows, int(counts[loop.CALLS])


def localisation(model: SearchModel, photos: list[Labelled], folder: Path) -> Iterator[str]:
    rng, search, sizes = (
        np.random.default_rng(0),
        PaperSearch(model, Coverage()),
        SIZES * _SMALLEST_ON_CALTECH / SMALLEST,
    )
    methods = {
        "sliding window": lambda image: sliding_window(model.cascade, image, sizes, rng, STOP_VOTES),
        "sliding window, every 10th pixel": lambda image: sliding_window(
            model.cascade, image, sizes, rng, STOP_VOTES, 10
        ),
        "active testing": lambda image: first_face(search, image, _SMALLEST_ON_CALTECH),
    }
    rates, rocs, baseline = {}, {}, 0.0
    for name, method in methods.items():
        found, calls = zip(*(method(photo.image) for photo in photos), strict=True)
        right = np.array([len(judged([photo], [rows])[0]) for photo, rows in zip(photos, found, strict=True)], bool)
        baseline = baseline or np.mean(calls)
        rates[name] = np.sort(np.array(calls)[right]), np.arange(1, right.sum() + 1) / len(photos)
        rocs[name] = roc(photos, found)
        yield (
            f"Caltech, {name}: {right.sum()} of {len(photos)} found, {np.mean(calls):,.0f} calls a photo "
            f"(median {np.median(calls):,.0f}), {baseline / np.mean(calls):.0f} times fewer"
        )
    plot_curves(folder / "caltech-calls.png", "Caltech", ("oracle calls", "detection rate"), rates, xscale="log")
    plot_curves(folder / "caltech-roc.png", "Caltech, first face", ("false boxes", "detection rate"), rocs)


def cost_against_size(model: SearchModel, photos: list[Labelled], folder: Path) -> Iterator[str]:
    rng, search, rows = np.random.default_rng(0), PaperSearch(model, Coverage()), []
    for scale in (0.25, 0.5, 0.75, 1):  # below these, the faces are smaller than the cascade's window
        size, smallest = scale_size((896, 592), scale), _SMALLEST_ON_CALTECH * scale
        shrunk, row = (
            [cv2.resize(photo.image, size, interpolation=cv2.INTER_AREA) for photo in photos],
            [math.prod(size)],
        )
        for method in (
            lambda image, smallest=smallest: sliding_window(
                model.cascade, image, np.rint(SIZES * smallest / SMALLEST), rng, STOP_VOTES
            ),
            lambda image, smallest=smallest: first_face(search, image, smallest),
        ):
            began = time.perf_counter()
            row += [np.mean([method(image)[1] for image in shrunk]), 1e3 * (time.perf_counter() - began) / len(shrunk)]
        rows.append(row)
        yield "Caltech at {}x{}: sliding window {:,.0f} calls, {:.1f} ms; active {:,.0f} calls, {:.1f} ms".format(
            *size, *row[1:]
        )
    pixels, *columns = np.array(rows).T
    for index, unit in enumerate(("calls", "ms")):
        lines = {"sliding window": (pixels, columns[index]), "active testing": (pixels, columns[2 + index])}
        plot_curves(folder / f"size-{unit}.png", "Caltech", ("pixels", unit), lines, xscale="log", yscale="log")


def detection(model: SearchModel, data: Path, folder: Path) -> Iterator[str]:
    photos, rng, search = mit_cmu(data), np.random.default_rng(0), PaperSearch(model, Coverage())
    sizes = np.rint(np.geomspace(SMALLEST, 200, 13))
    slid, calls = zip(*(sliding_window(model.cascade, photo.image, sizes, rng) for photo in photos), strict=True)
    runs, rates = {"sliding window": (roc(photos, slid), sum(calls))}, []
    for left_over in (0.05, 0.01, default := search.left_over, 0):
        search.left_over, search.calls = left_over, 0
        found = [search.search_image(photo.image) for photo in photos]
        curve = roc(photos, [np.column_stack([faces.boxes, faces.scores]) for faces in found])
        runs[f"active testing, stop at {left_over}{' (default)' * (left_over == default)}"] = curve, search.calls
        rates.append((search.calls, np.interp(50, *curve)))
    for name, (curve, count) in runs.items():
        found_at = ", ".join(f"{np.interp(false, *curve):.3f} at {false}" for false in (10, 50, 100))
        yield f"MIT+CMU, {name}: {count:.2e} calls, {sum(calls) / count:.1f} times fewer; rate {found_at} false boxes"
    curves = {name: curve for name, (curve, _) in runs.items()}
    plot_curves(
        folder / "mitcmu-roc.png", "MIT+CMU", ("false boxes", "detection rate"), curves, xlim=(0, 150), ylim=(0.5, 1)
    )
    level = [np.interp(50, *curves["sliding window"])] * 2
    lines = {
        "active testing": tuple(np.array(rates).T),
        "sliding window, at its end": ([rates[0][0], sum(calls)], level),
    }
    plot_curves(folder / "mitcmu-calls.png", "MIT+CMU", ("oracle calls", "rate at 50 false boxes"), lines, xscale="log")
