"""Faces as JPEGs of their own: each one that is found, or the best of each track."""

import os
import re
import tempfile
import time
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trtface import files, images
from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.geometry.alignment import aligned
from trtface.media.events import Event
from trtface.media.frame import Frame, Origin

_LIVE_CROP = re.compile(r"(.+)-face\d+-frame\d+\.jpg")


@dataclass(frozen=True)
class Reserved:
    """The files that no crop may replace."""

    inputs: files.Inputs
    drawn: Container[Path]

    def claim(self, path: Path, live: bool) -> Path:
        if live and os.path.exists(path):  # another run is writing to the same folder
            path = files.create_numbered(path)
        self.inputs.refuse(path)
        if path in self.drawn:
            raise TrtfaceError(f"{path} would be both a crop and a drawn picture.", "Give them separate folders.")
        return path


class BestShots:
    def __init__(self, folder: Path, names: dict[Origin, Path], reserved: Reserved) -> None:
        self._folder, self._names, self._reserved = folder, names, reserved

    def prepare(self) -> None:
        """So that a folder that cannot be written fails the run now, and not when its first visitor has gone."""
        with files.write_errors(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()

    def save(self, event: Event) -> Path:
        """Ids start from zero in every run, so a live source's names also hold the time."""
        assert event.best_shot is not None
        moment = time.strftime("-%Y%m%dT%H%M%SZ", time.gmtime(event.wall_time)) if event.origin.live else ""
        path = files.with_ending(self._folder / self._names[event.origin], f"{moment}-track{event.id}.jpg")
        images.write_image(path := self._reserved.claim(path, event.origin.live), event.best_shot)
        return path


class Crops:
    def __init__(self, folder: Path, names: dict[Origin, Path], reserved: Reserved, align: bool) -> None:
        self._folder, self._reserved, self._align = folder, reserved, align
        self._prefixes = {
            source: self._unused_prefix(name) if source.live else folder / name for source, name in names.items()
        }

    def add(self, frame: Frame, faces: Detections) -> None:
        numbers = range(len(faces)) if faces.ids is None else faces.ids.tolist()
        corners = np.hstack([np.floor(faces.boxes[:, :2]), np.ceil(faces.boxes[:, 2:])]).astype(int).tolist()
        for row, (number, (x1, y1, x2, y2)) in enumerate(zip(numbers, corners, strict=True)):
            ending = f"-face{number}.jpg" if frame.origin.still else f"-face{number}-frame{frame.index:06}.jpg"
            path = self._reserved.claim(files.with_ending(self._prefixes[frame.origin], ending), frame.origin.live)
            crop = frame.image[y1:y2, x1:x2]
            if self._align and faces.landmarks is not None:
                crop = aligned(frame.image, faces.landmarks[row])
            images.write_image(path, crop, frame.profile)

    def _unused_prefix(self, name: Path) -> Path:
        """Track ids and frame numbers start from zero in every run, so each run of a live source has its own prefix."""
        if not self._folder.is_dir():
            return self._folder / name
        with files.write_errors(self._folder), os.scandir(self._folder) as entries:
            used = {match[1] for entry in entries if (match := _LIVE_CROP.fullmatch(entry.name))}
        return files.next_numbered(self._folder / name, used)
