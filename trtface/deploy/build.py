"""`build-engine`: calibrate, build, prove against FP32, and only then write."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trtface.backends.fp32_check import FEWEST_FACES, Fp32Check, require
from trtface.constants import BUNDLED_CALIBRATION
from trtface.deploy.calibrate import Settings, calibrate, no_faces_error
from trtface.engine.builder import Builder
from trtface.engine.folder import Engine
from trtface.engine.manifest import Check
from trtface.graph.calibration import Calibration
from trtface.graph.model import Model
from trtface.media.sampling import Picture


def build_engine(
    model: Model, precision: str, photos: Sequence[Picture], settings: Settings, builder: Builder, folder: Path
) -> Engine:
    builder.check_precision(precision)
    qdq_style, fp32 = builder.tensorrt.qdq_styles[0], None
    if photos and precision == "int8":
        calibration, fp32 = calibrate(model, photos, settings, qdq_style)
        model = model.calibrated(calibration)
    check, reduced = _stored_check(model, precision, bool(photos)), model.reduced(precision, qdq_style)

    check_graph = check is None and reduced is not model
    if fp32 is None and not settings.unchecked and (check_graph or builder.gpu):
        fp32 = Fp32Check(model, [photo.image for photo in photos], settings.size)
        if photos and not fp32.own_faces:
            raise no_faces_error(len(photos))
    if fp32 and check_graph:
        check = Check("graph", "build", fp32.compare(reduced))
    if check and not settings.unchecked:
        require(check, precision, settings.max_loss)

    def prove(engine: Engine) -> Engine:
        engine = replace(engine, manifest=replace(engine.manifest, checks=(check,) if check else ()))
        return fp32.prove(engine, builder.tensorrt, builder.gpu, settings.max_loss) if fp32 and builder.gpu else engine

    engine = builder.build(model, precision, settings.size, prove)
    engine.save(folder)
    return engine


def _stored_check(model: Model, precision: str, has_photos: bool) -> Check | None:
    """The comparison that the model's calibration carries, if it holds for this build and saw enough faces."""
    if model.calibration is None or (has_photos and precision != "int8"):
        return None
    comparison = model.calibration.comparisons.get(precision)
    if comparison is None or comparison.faces < FEWEST_FACES:
        return None
    bundled = model.calibration == Calibration.load(BUNDLED_CALIBRATION)
    return Check("graph", "build" if has_photos else "release" if bundled else "calibration", comparison)
