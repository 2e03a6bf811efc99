"""From parsed options to the objects that several commands need."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trtface import files
from trtface.backends.choice import Loaded, as_model, load_model, model_files
from trtface.detector import Detector
from trtface.engine.folder import Engine
from trtface.errors import TrtfaceError
from trtface.graph.calibration import Calibration

if TYPE_CHECKING:
    from trtface.deploy.calibrate import Settings

_DETECTOR_KEYWORDS = (
    *("backend", "precision", "threshold", "max_side", "min_face", "max_face"),
    *("nms_iou", "max_faces", "multi_scale", "threads", "device"),
    *("batch", "budget_ms", "oracle", "search_model"),
)


def make_detector(args: Namespace, loaded: Loaded, **overrides: Any) -> Detector:
    return Detector(loaded, **detector_keywords(args) | overrides)


def detector_keywords(args: Namespace) -> dict[str, Any]:
    return {keyword: getattr(args, keyword) for keyword in _DETECTOR_KEYWORDS}


def load_calibrated(args: Namespace) -> Loaded:
    """The model, with the ranges that --calib gives or leads to."""
    loaded = load_model(args.model)
    if args.calib is None:
        return loaded
    if isinstance(loaded, Engine):
        raise TrtfaceError(
            "An engine's INT8 ranges are fixed when it is built.",
            "Leave out --calib, or give it to `trtface build-engine`.",
        )
    if is_calibration_file(args.calib):
        return loaded.calibrated(Calibration.load(args.calib))
    from trtface.deploy.calibrate import Settings, calibrate
    from trtface.media.sampling import sample

    settings = Settings()
    photos = sample([args.calib], settings.size, settings.most_photos)
    return loaded.calibrated(calibrate(as_model(loaded), photos, settings)[0])


def is_calibration_file(path: Path) -> bool:
    if not path.is_file():
        return False
    return path.suffix.lower() == ".json" or files.read_bytes(path, 16).lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")


def calibration_settings(args: Namespace) -> "Settings":
    from trtface.deploy.calibrate import Settings

    return Settings(args.size, args.method, args.max_photos, args.max_loss, args.unchecked)


def model_inputs(args: Namespace) -> list[Path]:
    """The files behind --model and --calib, which no output may replace."""
    calib = getattr(args, "calib", None)
    photos = []
    if calib and not is_calibration_file(calib):
        from trtface.media.sampling import expand

        photos = expand([calib])
    return [*model_files(args.model, getattr(args, "search_model", None)), *filter(None, [calib]), *photos]
