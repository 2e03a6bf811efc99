"""The faces that FP32 on the CPU finds in some photos, which a reduced graph and a built plan must find too."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from trtface.backends.cpu import CpuBackend
from trtface.backends.dense import DenseBackend
from trtface.backends.gpu.backend import GpuBackend
from trtface.backends.gpu.tensorrt import tensorrt_backend
from trtface.constants import BUNDLED_PHOTO, DEFAULT_MAX_FACES, DEFAULT_SIZE
from trtface.detections import Detections
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.engine.manifest import Check
from trtface.engine.tensorrt import BuildError, TensorRT
from trtface.geometry.boxes import iou
from trtface.geometry.passes import Pass, Size, size_of
from trtface.geometry.planner import Coverage
from trtface.geometry.postprocess import Selection
from trtface.graph.calibration import Comparison
from trtface.graph.comparison import MARGIN, Tally, difference, search_threshold
from trtface.graph.model import Model
from trtface.images import read_image
from trtface.pixels import Pixels
from trtface.progress import progress

FEWEST_FACES = 50  # the fewest in which the default limit, a loss of 2%, is a whole face
_MOST_SCORE_DRIFT = 0.05
_LEAST_IOU = 0.9
_SAME_FACE_IOU = 0.5
# Where the bundled photo's front row has faces, and zooms that bring its faces to each of a model's levels.
_VIEW_CENTRES = [(x, 180) for x in (556, 307, 852, 202, 650, 94)]
_VIEW_ZOOMS = (8, 4, 2, 1, 0.6)


class Fp32Check:
    def __init__(
        self, model: Model, photos: Sequence[np.ndarray], size: Size | None, plugin: Selection | None = None
    ) -> None:
        """`photos` fit within `size`, if there is one. Views of the bundled photo are added if they hold too few."""
        spec, self._model, self._size = model.spec, model, size
        self._threshold = spec.threshold
        self.selection = Selection(search_threshold(spec.threshold), spec.nms_iou, DEFAULT_MAX_FACES, spec.nms_margin)
        if plugin:  # it cannot look below the threshold that is built in, so the comparison may have to move up
            lowest = max(self.selection.threshold, plugin.threshold)
            self.selection = replace(plugin, threshold=lowest, max_faces=max(plugin.max_faces, DEFAULT_MAX_FACES))
            self._threshold = max(spec.threshold, plugin.threshold + MARGIN)
        self._most_faces = (plugin or self.selection).max_faces
        self.images: list[np.ndarray] = []
        self._expected: list[Detections] = []
        with self._on_cpu(model) as reference:
            for photo in progress(photos, "running FP32", "photos", delay=1):
                self._add(Pass(size_of(photo), size).render(photo) if size else photo, reference)
            self.own_faces, views = self._faces, _views(size or DEFAULT_SIZE)
            while self._faces < FEWEST_FACES:
                if (view := next(views, None)) is None:
                    raise BuildError(
                        f"An engine must be checked on {FEWEST_FACES} faces, and this model finds only {self._faces} "
                        f"that score {self._threshold:.2f} or more in the photos at hand.",
                        "Run `trtface build-engine` with `--calib PHOTOS` that hold more faces, or with --unchecked.",
                    )
                self._add(view, reference)

    def compare(self, reduced: Model) -> Comparison:
        """Run a reduced model's graph on the CPU."""
        with self._on_cpu(reduced) as backend:
            return self.compare_backend(backend)

    def compare_backend(self, backend: DenseBackend) -> Comparison:
        tally, label = Tally(), f"checking {backend.precision.upper()}"
        for start in progress(range(0, len(self.images), backend.batch), label, "batches", delay=1):
            batch = slice(start, start + backend.batch)
            found = backend([Pixels.of(image) for image in self.images[batch]])
            for expected, faces in zip(self._expected[batch], found, strict=True):
                if len(faces) == self._most_faces:  # which of many equally good faces fit is a matter of rounding
                    expected = expected[iou(expected.boxes, faces.boxes).max(axis=1) >= _SAME_FACE_IOU]
                tally.add(difference(expected, faces, (self._threshold, self._threshold)))
        return tally.comparison()

    def on_gpu(self, engine: Engine, tensorrt: TensorRT, gpu: Gpu) -> closing[GpuBackend]:
        return closing(tensorrt_backend(engine, tensorrt, gpu, self.selection, Coverage()))

    def prove(self, engine: Engine, tensorrt: TensorRT, gpu: Gpu, max_loss: float) -> Engine:
        """Run the plan on the GPU. Gives the engine with this check in its manifest, or raises."""
        manifest = engine.manifest
        fp32 = Fp32Check(self._model, self.images, self._size, manifest.plugin) if manifest.plugin else self
        with fp32.on_gpu(engine, tensorrt, gpu) as backend:
            check = Check("plan", "build", fp32.compare_backend(backend), self._model.precision)
        require(check, manifest.precision, max_loss)
        return replace(engine, manifest=replace(manifest, checks=(*manifest.checks, check)))

    @property
    def _faces(self) -> int:
        return sum(int((faces.scores[: self._most_faces] >= self._threshold).sum()) for faces in self._expected)

    def _add(self, image: np.ndarray, reference: DenseBackend) -> None:
        self.images.append(image)
        self._expected += reference([Pixels.of(image)])

    def _on_cpu(self, model: Model) -> closing[CpuBackend]:
        return closing(CpuBackend(model, model.precision, self.selection, Coverage(), self._size))


def acceptable(comparison: Comparison, max_loss: float, fewest_faces: int = FEWEST_FACES) -> bool:
    return (
        comparison.faces >= fewest_faces
        and comparison.clearly_lost + comparison.clearly_gained <= max_loss * comparison.faces
        and comparison.mean_score_drift <= _MOST_SCORE_DRIFT
        and comparison.mean_iou >= _LEAST_IOU
    )


def require(check: Check, precision: str, max_loss: float) -> None:
    if not acceptable(check.comparison, max_loss):
        raise BuildError(
            f"{precision.upper()} loses too much {check}. That engine was not kept.",
            "Use a higher precision, or for INT8 calibrate on your own photos with --calib.",
        )


def _views(size: Size) -> Iterator[np.ndarray]:
    photo = read_image(BUNDLED_PHOTO)
    for direction, (x, y), zoom in product((1, -1), _VIEW_CENTRES, _VIEW_ZOOMS):
        across = direction * zoom
        yield cv2.warpAffine(
            photo, np.array([[across, 0, size[0] / 2 - across * x], [0, zoom, size[1] / 2 - zoom * y]]), size
        )
