"""FP32's faces in some photos, which a reduced precision must find too."""

from collections.abc import Sequence
from functools import partial

from trtface.backends.choice import Loaded
from trtface.detector import Detector
from trtface.engine.folder import Engine
from trtface.geometry.passes import Pass, Size, size_of
from trtface.graph.calibration import Comparison
from trtface.graph.model import Model
from trtface.measure.compare import Tally, difference, search_threshold
from trtface.media.sources import Picture
from trtface.progress import progress

_MOST_SCORE_DRIFT = 0.05
_LEAST_IOU = 0.9


class Reference:
    def __init__(self, model: Model, photos: Sequence[Picture], size: Size) -> None:
        self.canvases = [Pass(size_of(photo.image), size).render(photo.image) for photo in photos]
        self._threshold = model.spec.threshold
        self._detector = partial(Detector, threshold=search_threshold(self._threshold), max_side=0)
        with self._detector(model, backend="cpu", precision="fp32") as detector:
            self._faces = [detector(canvas) for canvas in progress(self.canvases, "running FP32", "photos", delay=1)]

    @property
    def has_faces(self) -> bool:
        return any((faces.scores >= self._threshold).any() for faces in self._faces)

    def compare(self, candidate: Loaded, device: int = 0) -> Comparison:
        """Run an engine's plan on the GPU, or a reduced model's graph on the CPU."""
        tally, backend = Tally(), "tensorrt" if isinstance(candidate, Engine) else "cpu"
        with self._detector(candidate, backend=backend, device=device) as detector:
            canvases = progress(self.canvases, f"checking {detector.precision.upper()}", "photos", delay=1)
            for canvas, faces in zip(canvases, self._faces, strict=True):
                tally.add(difference(faces, detector(canvas), (self._threshold, self._threshold)))
        return tally.comparison()


def acceptable(comparison: Comparison, max_loss: float) -> bool:
    return (
        comparison.clearly_lost + comparison.clearly_gained <= max_loss * comparison.faces
        and comparison.mean_score_drift <= _MOST_SCORE_DRIFT
        and comparison.mean_iou >= _LEAST_IOU
    )
