"""Labelling photos and video into one COCO file."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from trtface import files, images
from trtface.errors import TrtfaceError
from trtface.geometry.passes import size_of
from trtface.labelling.journal import Journal, open_journal
from trtface.labelling.teacher import Teacher
from trtface.labels.coco import photo_entry, write_coco
from trtface.labels.photo import LabelledPhoto
from trtface.media.inputs.naming import file_source
from trtface.progress import progress


def label_files(paths: Sequence[Path], teacher: Teacher, every: float, about: dict[str, Any], output: Path) -> int:
    """Label each photo, and a frame of each video `every` so many seconds. Gives the count of unreadable files."""
    names, failures = [], 0
    with open_journal(output, about) as journal:
        for path in progress(paths, "labelling", "files", delay=1):
            try:
                for name in _label_file(path, teacher, every, output, journal):
                    names.append(name)
            except _UnreadableError as error:
                logging.getLogger("trtface").error(f"error: {error.__cause__}")
                failures += 1
        if names:
            write_coco(output, [journal.entries[name] for name in dict.fromkeys(names)], about)
    if not names:
        raise TrtfaceError("None of the files could be read, so no labels were written.", "Check the errors above.")
    return failures


def frames_folder(output: Path) -> Path:
    return output.with_name(f"{output.stem}-frames")


class _UnreadableError(Exception):
    """Unlike a failure to write, this stays with its file."""


def _label_file(path: Path, teacher: Teacher, every: float, output: Path, journal: Journal) -> Iterator[str]:
    if (name := _name(path, output)) in journal.entries:
        yield name
        return
    for photo, image in _pictures(path, every, output):
        if (name := _name(photo, output)) not in journal.entries:
            if photo != path:
                images.write_image(photo, image)
            verdict = teacher(image)
            faces = verdict.faces
            labelled = LabelledPhoto(
                name, photo, faces.boxes, verdict.doubtful, faces.landmarks, faces.scores, verdict.false_alarms
            )
            journal.add(name, photo_entry(labelled, size_of(image)))
        yield name


def _pictures(path: Path, every: float, output: Path) -> Iterator[tuple[Path, np.ndarray]]:
    """Each with the file that holds it, or that is to hold a video's frame."""
    try:
        source, last = file_source(path), -math.inf
        # Cameras give the same name to clips in different folders.
        clip = f"{path.stem[:40]}-{files.sha256(os.fsencode(_name(path, output)))[:8]}"
        with closing(source.frames()) as frames:
            for frame in frames:
                if source.still:
                    yield path, frame.image
                elif (slot := math.floor(frame.time / every + 1e-6)) != last:
                    last = slot
                    yield frames_folder(output) / clip / f"{frame.index:07}.jpg", frame.image
    except TrtfaceError as error:
        raise _UnreadableError from error


def _name(photo: Path, output: Path) -> str:
    """From the label file's folder, so that the two can be moved together."""
    return Path(os.path.relpath(photo.parent.resolve() / photo.name, output.parent.resolve())).as_posix()
