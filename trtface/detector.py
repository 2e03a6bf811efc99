"""Images in, faces out, on any backend."""

import math
import numbers
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import overload

import numpy as np

from trtface.backends.choice import Loaded, load_model, open_backend
from trtface.constants import BACKENDS, BUNDLED_MODEL, DEFAULT_MAX_FACES, PRECISIONS
from trtface.detections import Detections
from trtface.engine.folder import Engine
from trtface.errors import TrtfaceError
from trtface.files import PathLike
from trtface.geometry.boxes import nms, sides, vote
from trtface.geometry.passes import resize, size_of
from trtface.geometry.planner import Coverage, plan_passes
from trtface.geometry.postprocess import Scored, Selection
from trtface.graph.calibration import Calibration
from trtface.images import ImageLike, as_bgr

_MOST_FACES = 100_000


class Detector:
    """Finds faces. docs/api.md describes each keyword.

    >>> with Detector() as detector:
    ...     faces = detector("photo.jpg")

    Threads may share one: their passes take turns.
    """

    def __init__(
        self,
        model: "PathLike | Loaded" = BUNDLED_MODEL,
        *,
        backend: str = "auto",
        precision: str = "auto",
        threshold: float | None = None,
        max_side: int | None = None,
        min_face: float | None = None,
        max_face: float | None = None,
        nms_iou: float | None = None,
        max_faces: int = DEFAULT_MAX_FACES,
        multi_scale: bool = False,
        calib: PathLike | None = None,
        threads: int | None = None,
        device: int = 0,
    ) -> None:
        _check_choice("backend", backend, BACKENDS)
        _check_choice("precision", precision, ("auto", *PRECISIONS))
        _check_number("threshold", threshold, 0, 1)
        _check_number("nms_iou", nms_iou, 0, 1)
        _check_number("min_face", min_face, 0)
        _check_number("max_face", max_face, max(min_face or 1, 1))
        _check_number("max_side", max_side, 0, whole=True)
        _check_number("max_faces", max_faces, 1, _MOST_FACES, whole=True)
        _check_number("threads", threads, 1, whole=True)
        _check_number("device", device, 0, whole=True)

        loaded = load_model(model) if isinstance(model, str | os.PathLike) else model
        if not hasattr(loaded, "spec"):
            raise TrtfaceError(f"model is {BUNDLED_MODEL!r} or a path, not a {type(model).__name__}.")
        if isinstance(loaded, Engine):
            if multi_scale or calib:
                raise TrtfaceError("An engine has one size and its own ranges. For multi_scale or calib, name a model.")
        elif calib:
            loaded = loaded.calibrated(Calibration.load(Path(calib)))

        self.threshold = loaded.spec.threshold if threshold is None else float(threshold)
        self._nms_iou = loaded.spec.nms_iou if nms_iou is None else float(nms_iou)
        self._max_faces = max_faces
        self._coverage = Coverage(max_side, min_face or 0, max_face or math.inf, multi_scale)
        # A pass finds more than a low max_faces, since some of its faces may be of unwanted sizes.
        selection = Selection(
            self.threshold, self._nms_iou, max(int(max_faces), DEFAULT_MAX_FACES), loaded.spec.nms_margin
        )
        self._backend = open_backend(loaded, backend, precision, selection, threads, device)
        self.backend, self.precision = self._backend.name, self._backend.precision
        self._lock = threading.Lock()
        self._closed = False

    @overload
    def __call__(self, image: ImageLike) -> Detections: ...
    @overload
    def __call__(self, image: list[ImageLike] | tuple[ImageLike, ...]) -> list[Detections]: ...
    def __call__(self, image: ImageLike | list[ImageLike] | tuple[ImageLike, ...]) -> Detections | list[Detections]:
        """Take a path, a BGR or grey array or a PIL image; or a list of them, for a list back."""
        if isinstance(image, list | tuple):
            return [self._detect(as_bgr(each)) for each in image]
        return self._detect(as_bgr(image))

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._backend.close()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _detect(self, image: np.ndarray) -> Detections:
        size, scaled, found = size_of(image), image, []
        for each in plan_passes(size, self._coverage, self._backend.canvases):
            if size_of(scaled) != each.scaled:
                scaled = resize(image, each.scaled)
            canvas = each.render(scaled)
            with self._lock:
                if self._closed:
                    raise TrtfaceError("This Detector is closed. Use it inside its `with` block, or make another.")
                found.append(each.place(self._backend(canvas), size))

        boxes, scores = found[0] if len(found) == 1 else self._merge(found)
        boxes = np.minimum(np.maximum(boxes, 0), np.array(size * 2, np.float32))
        width, height = sides(boxes).T
        longer = np.maximum(width, height)
        wanted = (
            (np.minimum(width, height) >= 1) & (longer >= self._coverage.min_face) & (longer <= self._coverage.max_face)
        )
        kept = wanted.nonzero()[0][: self._max_faces]
        return Detections(boxes[kept], scores[kept])

    def _merge(self, found: list[Scored]) -> Scored:
        boxes, scores = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(-scores, kind="stable")
        if self._coverage.multi_scale:
            return vote(boxes[order], scores[order], self._nms_iou)
        kept = order[nms(boxes[order], self._nms_iou, len(order))]
        return boxes[kept], scores[kept]


def _check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise TrtfaceError(f"{name} is one of {', '.join(choices)}; not {value!r}.")


def _check_number(name: str, value: object, low: float, high: float = math.inf, whole: bool = False) -> None:
    kind = numbers.Integral if whole else numbers.Real
    if value is not None and not (isinstance(value, kind) and low <= float(value) <= high):
        span = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        raise TrtfaceError(f"{name} is a {'whole ' if whole else ''}number {span}; not {value!r}.")
