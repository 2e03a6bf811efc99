"""The outputs of `trtface detect`, for programs."""

from pathlib import Path
from typing import Any

import numpy as np

from trtface.backends.choice import load_model, model_files
from trtface.checks import check_choice, check_number
from trtface.constants import BUNDLED_MODEL, DEFAULT_RECONNECTS, DEFAULT_TIMEOUT
from trtface.detections import Detections
from trtface.detector import PATH_KEYWORDS, Detector
from trtface.errors import TrtfaceError
from trtface.files import PathLike
from trtface.geometry.alignment import ALIGNED_SIDE, aligned, no_landmarks_error
from trtface.images import ImageLike, as_pixels
from trtface.media.events import OnEvent
from trtface.media.hiding import BLUR_STYLES
from trtface.media.hiding.styles import hide_boxes
from trtface.media.inputs.live import ReconnectPolicy
from trtface.media.inputs.naming import as_names
from trtface.media.job import Job, OnFrame, RunSummary
from trtface.media.outputs.drawing import draw_faces

_LARGEST_ALIGNED = 2048


def align(image: ImageLike, faces: Detections, size: int = ALIGNED_SIDE) -> np.ndarray:
    """uint8 BGR (N, size, size, 3): each face turned and scaled onto ArcFace's template, as recognisers expect it."""
    check_number("size", size, 1, _LARGEST_ALIGNED, whole=True)
    if faces.landmarks is None:
        raise no_landmarks_error()
    picture, crops = as_pixels(image).bgr(), np.empty((len(faces), size, size, 3), np.uint8)
    for crop, landmarks in zip(crops, faces.landmarks, strict=True):
        crop[:] = aligned(picture, landmarks, size)
    return crops


def draw(image: ImageLike, faces: Detections) -> np.ndarray:
    """A BGR copy with the boxes drawn."""
    draw_faces(copy := as_pixels(image).bgr().copy(), faces)
    return copy


def blur(image: ImageLike, faces: Detections, style: str = BLUR_STYLES[0]) -> np.ndarray:
    """A BGR copy with these faces hidden. `process(..., blur=True)` also looks harder, and across frames."""
    check_choice("style", style, BLUR_STYLES)
    hide_boxes(copy := as_pixels(image).bgr().copy(), faces.boxes, style)
    return copy


def process(
    source: Any,
    output: PathLike | None = None,
    *,
    blur: bool = False,
    blur_style: str | None = None,
    split: float | None = None,
    csv: PathLike | None = None,
    crops: PathLike | None = None,
    best_shots: PathLike | None = None,
    align: bool = False,
    mqtt: str | None = None,
    mqtt_ca: PathLike | None = None,
    preview: bool = False,
    on_frame: OnFrame = lambda frame, faces: None,
    on_event: OnEvent | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    reconnects: int | None = DEFAULT_RECONNECTS,
    **keywords: Any,
) -> RunSummary:
    """Draw or blur the faces in a source, or in a list of them. Other keywords are the Detector's.

    If a source fails, the rest are finished, and then the first failure is raised.
    """
    paths = (output, csv, crops, best_shots, mqtt_ca)
    picture, table, folder, shots, authority = (None if each is None else Path(each) for each in paths)
    job = Job(
        as_names(source),
        picture,
        blur=blur,
        blur_style=blur_style,
        split=split,
        csv=table,
        crops=folder,
        best_shots=shots,
        align=align,
        on_event=on_event,
        mqtt=mqtt,
        mqtt_ca=authority,
        preview=preview,
        policy=ReconnectPolicy(timeout, reconnects),
        protected=model_files(*map(keywords.get, PATH_KEYWORDS)),
    )
    model = keywords.pop("model", BUNDLED_MODEL)
    loaded = load_model(model)
    with Detector(loaded, **job.detector_keywords(keywords, loaded.spec)) as detector:
        summary = job.run(detector, on_frame)
    if len(summary.errors) > 1:
        raise TrtfaceError(
            f"{len(summary.errors)} sources failed, and the rest are done. The first: {summary.errors[0]}"
        )
    if summary.errors:
        raise summary.errors[0]
    return summary
