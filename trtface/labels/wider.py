"""WIDER FACE's text format: a photo's name, a count, then `x y w h [attributes]` for each face."""

from pathlib import Path

import numpy as np

from trtface import files
from trtface.errors import TrtfaceError
from trtface.labels.photo import LabelledPhoto, numbers

_INVALID_FLAG = 7


def read_wider(path: Path, images: Path) -> list[LabelledPhoto]:
    lines = [(number, text.strip()) for number, text in enumerate(files.read_text(path).splitlines(), 1)]
    pending = [(number, text) for number, text in reversed(lines) if text and not text.startswith("#")]

    def take(what: str) -> tuple[int, str]:
        if not pending:
            raise TrtfaceError(f"{path} ends where {what} should follow. Check that the file is whole.")
        return pending.pop()

    def wrong(number: int, text: str, what: str) -> TrtfaceError:
        return TrtfaceError(f"{path}, line {number}: expected {what}, found {text[:60]!r}. See docs/training.md.")

    photos = []
    while pending:
        number, name = pending.pop()
        if _face_row(name):
            raise wrong(number, name, "a photo's name (is the count above it too low?)")
        number, count = take(f"the face count of {name}")
        if not count.isdecimal():
            raise wrong(number, count, f"the face count of {name}")
        rows = []
        for _ in range(int(count)):
            number, text = take(f"a face of {name}")
            if not (row := _face_row(text)):
                raise wrong(number, text, "`x y width height`")
            rows.append(row)
        # The official files put a row of zeros after a count of 0.
        if not rows and pending and (row := _face_row(pending[-1][1])) and not any(row):
            pending.pop()
        invalid = np.array([len(row) == 10 and row[_INVALID_FLAG] == 1 for row in rows], bool)
        photos.append(LabelledPhoto.of(name, images, np.array([row[:4] for row in rows]), invalid))
    return photos


def _face_row(text: str) -> list[float]:
    row = numbers(text)
    return row if len(row) >= 4 else []
