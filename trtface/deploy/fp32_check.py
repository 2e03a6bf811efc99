"""FP32's faces in some photos, which a reduced precision must find too."""

from collections.abc import Sequence
from functools import partial

from trtface.backends.choice import Loaded
from trtface.detector import Detector
from trtface.engine.folder import Engine
from trtface.geometry.passes import Pass, Size, size_of
from trtface.graph.calibration import Comparison
from trtface.graph.comparison import MARGIN, Tally, difference, search_threshold
from trtface.graph.model import Model
from trtface.media.sampling import Picture
from trtface.progress import progress

_MOST_SCORE_DRIFT = 0.05
_LEAST_IOU = 0.9


class Fp32Check:
    def __init__(self, model: Model, photos: Sequence[Picture], size: Size) -> None:
        self.canvases = [Pass(size_of(photo.image), size).render(photo.image) for photo in photos]
        self._threshold = model.spec.threshold
        lowest = search_threshold(self._threshold)
        self._fp32 = partial(Detector, model, backend="cpu", precision="fp32", threshold=lowest, max_side=0)
        with self._fp32() as detector:
            self._faces = [detector(canvas) for canvas in progress(self.canvases, "running FP32", "photos", delay=1)]

    @property
    def has_faces(self) -> bool:
        return any((faces.scores >= self._threshold).any() for faces in self._faces)

    def compare(self, candidate: Loaded, device: int = 0) -> Comparison:
        """Run an engine's plan on the GPU, or a reduced model's graph on the CPU."""
        tally, lowest, threshold = Tally(), search_threshold(self._threshold), self._threshold
        backend, expected = "tensorrt" if isinstance(candidate, Engine) else "cpu", self._faces
        if isinstance(candidate, Engine) and (plugin := candidate.manifest.plugin):
            # It cannot look below the threshold that is built in, so the comparison may have to move up.
            lowest = max(lowest, plugin.threshold)
            threshold = max(threshold, lowest + MARGIN)
            with self._fp32(nms_iou=plugin.nms_iou, max_faces=plugin.max_faces) as detector:
                expected = [detector(canvas) for canvas in self.canvases]
        with Detector(candidate, backend=backend, threshold=lowest, max_side=0, device=device) as detector:
            canvases = progress(self.canvases, f"checking {detector.precision.upper()}", "photos", delay=1)
            for canvas, faces in zip(canvases, expected, strict=True):
                tally.add(difference(faces, detector(canvas), (threshold, threshold)))
        return tally.comparison()


def acceptable(comparison: Comparison, max_loss: float) -> bool:
    return (
        comparison.clearly_lost + comparison.clearly_gained <= max_loss * comparison.faces
        and comparison.mean_score_drift <= _MOST_SCORE_DRIFT
        and comparison.mean_iou >= _LEAST_IOU
    )
