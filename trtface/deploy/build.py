"""`build-engine`: calibrate, build, prove against FP32, and only then write."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trtface.constants import BUNDLED_CALIBRATION, BUNDLED_PHOTO
from trtface.deploy.calibrate import Settings, calibrate, no_faces_error
from trtface.deploy.fp32_check import Fp32Check, acceptable
from trtface.engine.builder import Builder
from trtface.engine.folder import Engine
from trtface.engine.manifest import Check
from trtface.errors import TrtfaceError
from trtface.graph.calibration import Calibration
from trtface.graph.model import Model
from trtface.media.sampling import Picture, sample

log = logging.getLogger("trtface")


def build_engine(
    model: Model, precision: str, photos: Sequence[Picture], settings: Settings, builder: Builder, folder: Path
) -> Engine:
    builder.check_precision(precision)
    qdq_style, fp32, checks = builder.tensorrt.qdq_style, None, []
    if photos and precision == "int8":
        calibration, fp32 = calibrate(model, photos, settings, qdq_style)
        model = model.calibrated(calibration)
    if model.calibration and (precision == "int8" or not photos) and precision in model.calibration.comparisons:
        bundled = model.calibration == Calibration.load(BUNDLED_CALIBRATION)
        made = "build" if photos else "release" if bundled else "calibration"
        checks.append(Check("graph", made, model.calibration.comparisons[precision]))
    reduced = model.reduced(precision, qdq_style)

    check_graph = not checks and precision != "fp32"
    if fp32 is None and not settings.unchecked and (check_graph or builder.gpu):
        fp32 = _fp32_check(model, photos, settings)
    if fp32 and check_graph:
        checks.append(Check("graph", "build", fp32.compare(reduced)))
    _require(checks, precision, settings)

    engine = builder.build(model, precision, settings.size)
    if fp32 and builder.gpu:
        checks.append(Check("plan", "build", fp32.compare(engine, builder.options.device)))
        _require(checks, precision, settings)
    engine = replace(engine, manifest=replace(engine.manifest, checks=tuple(checks)))
    engine.save(folder)
    return engine


def _fp32_check(model: Model, photos: Sequence[Picture], settings: Settings) -> Fp32Check | None:
    """On the user's photos, or failing those on the bundled one."""
    if model.precision != "fp32":
        log.warning(f"The model is {model.precision} already, so there is no FP32 to check the engine against.")
        return None
    fp32 = Fp32Check(model, photos or sample([BUNDLED_PHOTO], settings.size, 1), settings.size)
    if fp32.has_faces:
        return fp32
    if photos:
        raise no_faces_error(len(photos))
    log.warning("FP32 finds no face in the bundled photo, so the engine is not checked. Add `--calib PHOTOS` for that.")
    return None


def _require(checks: Sequence[Check], precision: str, settings: Settings) -> None:
    for check in checks:
        if not settings.unchecked and not acceptable(check.comparison, settings.max_loss):
            raise TrtfaceError(
                f"{precision.upper()} loses too much {check}. No engine was written.",
                "Use a higher precision, or for INT8 calibrate on your own photos with --calib.",
            )
