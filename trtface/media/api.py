"""The outputs of `trtface detect`, for programs."""

from pathlib import Path
from typing import Any

import numpy as np

from trtface.backends.choice import model_files
from trtface.constants import DEFAULT_RECONNECTS, DEFAULT_TIMEOUT
from trtface.detections import Detections
from trtface.detector import PATH_KEYWORDS, Detector
from trtface.errors import TrtfaceError
from trtface.files import PathLike
from trtface.images import ImageLike, as_pixels
from trtface.media.inputs.live import Patience
from trtface.media.inputs.naming import as_names
from trtface.media.job import Job, OnFrame, Report
from trtface.media.outputs.drawing import draw_faces
from trtface.media.outputs.hiding import hide_boxes


def draw(image: ImageLike, faces: Detections) -> np.ndarray:
    """A BGR copy with the boxes drawn."""
    draw_faces(copy := as_pixels(image).bgr().copy(), faces)
    return copy


def blur(image: ImageLike, faces: Detections) -> np.ndarray:
    """A BGR copy with these faces hidden. `process(..., blur=True)` also looks harder, and across frames."""
    hide_boxes(copy := as_pixels(image).bgr().copy(), faces.boxes)
    return copy


def process(
    source: Any,
    output: PathLike | None = None,
    *,
    blur: bool = False,
    csv: PathLike | None = None,
    crops: PathLike | None = None,
    preview: bool = False,
    on_frame: OnFrame = lambda frame, faces: None,
    timeout: float = DEFAULT_TIMEOUT,
    reconnects: int = DEFAULT_RECONNECTS,
    **keywords: Any,
) -> Report:
    """Draw or blur the faces in a source, or in a list of them. Other keywords are the Detector's.

    If a source fails, the rest are finished, and then the first failure is raised.
    """
    picture, table, folder = (None if each is None else Path(each) for each in (output, csv, crops))
    job = Job(
        as_names(source),
        picture,
        blur=blur,
        csv=table,
        crops=folder,
        preview=preview,
        patience=Patience(timeout, reconnects),
        protected=model_files(*map(keywords.get, PATH_KEYWORDS)),
    )
    keywords["threshold"] = job.threshold(keywords.get("threshold"))
    with Detector(**keywords) as detector:
        report = job.run(detector, on_frame)
    if len(report.errors) > 1:
        raise TrtfaceError(f"{len(report.errors)} sources failed, and the rest are done. The first: {report.errors[0]}")
    if report.errors:
        raise report.errors[0]
    return report
