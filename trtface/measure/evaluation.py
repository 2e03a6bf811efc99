"""Running a detector over labelled photos that it has not been trained on."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import TypeVar

from trtface.detections import Detections
from trtface.detector import Detector
from trtface.errors import TrtfaceError
from trtface.labels.photo import LabelledPhoto
from trtface.networks.seen import SeenPhotos
from trtface.progress import progress

Photo = TypeVar("Photo", bound=LabelledPhoto)


def unseen(photos: Iterable[Photo], trained_on: SeenPhotos, unique_names: bool = False) -> list[Photo]:
    """Photos are known by content, and also by name in a set such as WIDER FACE, whose names are its own."""
    hashes = trained_on.hashes()
    stems = {PurePosixPath(name).stem for name, _ in trained_on} if unique_names else set()
    offered = list(photos)
    kept = [photo for photo in offered if photo.path.stem not in stems and photo.short_hash() not in hashes]
    if not kept:
        raise TrtfaceError(f"The model was trained on all {len(offered)} photos, so they prove nothing.", "Use others.")
    if len(kept) < len(offered):
        logging.getLogger("trtface").warning(
            f"Left out {len(offered) - len(kept)} of {len(offered)} photos, because the model was trained on them."
        )
    return kept


def detect_all(detector: Detector, photos: Sequence[LabelledPhoto]) -> list[Detections]:
    return [detector(photo.path) for photo in progress(photos, "detecting", "photos", delay=1)]
