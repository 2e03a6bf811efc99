"""Calibrating on some photos, proving the result on others, and repairing it when it loses faces."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trtface.backends.fp32_check import FEWEST_FACES, Fp32Check, acceptable
from trtface.constants import DEFAULT_CALIBRATION_PHOTOS, DEFAULT_MAX_LOSS, DEFAULT_SIZE, RANGE_METHODS
from trtface.errors import TrtfaceError
from trtface.geometry.passes import Pass, Size, size_of
from trtface.graph.calibration import Calibration
from trtface.graph.model import Model
from trtface.graph.qdq_styles import TENSORRT, QdqStyle
from trtface.graph.ranges import Activations
from trtface.graph.sensitivity import most_sensitive_first
from trtface.media.sampling import Picture
from trtface.progress import progress

log = logging.getLogger("trtface")

_KEEP_BACK_EVERY = 4
_SENSITIVITY_PHOTOS = 3


@dataclass(frozen=True)
class Settings:
    size: Size = DEFAULT_SIZE
    method: str | None = None  # None: the first that passes
    most_photos: int = DEFAULT_CALIBRATION_PHOTOS
    max_loss: float = DEFAULT_MAX_LOSS
    unchecked: bool = False


def calibrate(
    model: Model, photos: Sequence[Picture], settings: Settings, qdq_style: QdqStyle = TENSORRT
) -> tuple[Calibration, Fp32Check | None]:
    """Ranges that pass the check, and the kept-back photos that they passed it on."""
    fp32 = None
    if not settings.unchecked:
        photos, fp32 = _keep_back(model, photos, settings.size)
    canvases = (Pass(size_of(photo.image), settings.size).render(photo.image) for photo in photos)
    activations = Activations(model.graph, progress(canvases, "calibrating", "photos", total=len(photos)))
    digest = hashlib.sha256()
    for photo in photos:
        digest.update(np.ascontiguousarray(photo.image).data)
    plain = [
        Calibration(
            model.spec.weights_sha256,
            len(photos),
            digest.hexdigest(),
            settings.size,
            method,
            activations.ranges(method),
        )
        for method in ([settings.method] if settings.method else RANGE_METHODS)
    ]
    if fp32 is None:
        return plain[0], None

    for attempt in _attempts(model, plain, fp32):
        comparison = fp32.compare(model.calibrated(attempt).reduced("int8", qdq_style))
        if acceptable(comparison, settings.max_loss):
            return replace(attempt, comparisons={"int8": comparison}), fp32
        kept = f" and {', '.join(attempt.float_layers)} in FP16" if attempt.float_layers else ""
        log.warning(f"INT8 with {attempt.method} ranges{kept} loses too much: {comparison}")
    raise TrtfaceError(
        f"INT8 loses too much against FP32, even after repair: {comparison}.",
        "Calibrate on more photos like those that the camera will see, or use --precision fp16.",
    )


def no_faces_error(count: int) -> TrtfaceError:
    return TrtfaceError(
        f"The FP32 model finds no faces in the {count} distinct calibration photos, so they cannot show that an engine "
        "works, and ranges measured on them would not suit faces.",
        "Use photos from your camera with faces in them, or pass --unchecked.",
    )


def _keep_back(model: Model, photos: Sequence[Picture], size: Size) -> tuple[list[Picture], Fp32Check]:
    """Every fourth photo, from the first start that gives some faces."""
    for start in reversed(range(min(_KEEP_BACK_EVERY, len(photos)))):
        fp32 = Fp32Check(model, [photo.image for photo in photos[start::_KEEP_BACK_EVERY]], size)
        if fp32.own_faces:
            if len(photos) == 1:
                raise TrtfaceError("One photo is too few, since some are kept back for the check.", "Use 50 or more.")
            if fp32.own_faces < FEWEST_FACES:
                log.warning(
                    f"The check against FP32 needs {FEWEST_FACES} faces, and the photos kept back for it hold "
                    f"{fp32.own_faces}, so views of the bundled photo make up the rest. For a check that reflects "
                    "your camera, give more photos."
                )
            return [photo for index, photo in enumerate(photos) if index % _KEEP_BACK_EVERY != start], fp32
    raise no_faces_error(len(photos))


def _attempts(model: Model, plain: list[Calibration], fp32: Fp32Check) -> Iterator[Calibration]:
    """The cheapest repairs first: other ranges, then up to half of the layers kept in FP16."""
    yield from plain
    widest = plain[-1]
    layers = most_sensitive_first(model.calibrated(widest), fp32.images[:_SENSITIVITY_PHOTOS])
    half = len(layers) // 2
    for count in (*(2**power for power in range((half - 1).bit_length())), half):
        yield replace(widest, float_layers=tuple(layers[:count]))
