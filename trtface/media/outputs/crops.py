"""Each face as a JPEG of its own."""

import os
import re
from collections.abc import Container
from pathlib import Path

import numpy as np

from trtface import files, images
from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.media.frame import Frame, Origin

_LIVE_CROP = re.compile(r"(.+)-face\d+-frame\d+\.jpg")


class Crops:
    def __init__(self, folder: Path, names: dict[Origin, Path], inputs: files.Inputs, drawn: Container[Path]) -> None:
        self._folder, self._inputs, self._drawn = folder, inputs, drawn
        self._prefixes = {
            source: self._unused_prefix(name) if source.live else folder / name for source, name in names.items()
        }

    def add(self, frame: Frame, faces: Detections) -> None:
        numbers = range(len(faces)) if faces.ids is None else faces.ids.tolist()
        corners = np.hstack([np.floor(faces.boxes[:, :2]), np.ceil(faces.boxes[:, 2:])]).astype(int).tolist()
        for number, (x1, y1, x2, y2) in zip(numbers, corners, strict=True):
            ending = f"-face{number}.jpg" if frame.origin.still else f"-face{number}-frame{frame.index:06}.jpg"
            path = files.with_ending(self._prefixes[frame.origin], ending)
            if frame.origin.live and os.path.exists(path):  # another run is writing to the same folder
                path = files.create_numbered(path)
            self._inputs.refuse(path)
            if path in self._drawn:
                raise TrtfaceError(f"{path} would be both a crop and a drawn picture.", "Give them separate folders.")
            images.write_image(path, frame.image[y1:y2, x1:x2], frame.profile)

    def _unused_prefix(self, name: Path) -> Path:
        """Track ids and frame numbers start from zero in every run, so each run of a live source has its own prefix."""
        if not self._folder.is_dir():
            return self._folder / name
        with files.write_errors(self._folder), os.scandir(self._folder) as entries:
            used = {match[1] for entry in entries if (match := _LIVE_CROP.fullmatch(entry.name))}
        return files.next_numbered(self._folder / name, used)
