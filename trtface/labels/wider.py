"""WIDER FACE's text format: a photo's name, a count, then `x y w h [attributes]` for each face.

RetinaFace's labels for it have `# name` and no count, and then `x y w h` and five points for each face.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np

from trtface import files
from trtface.errors import TrtfaceError
from trtface.labels.photo import LabelledPhoto, flagged_points, numbers

_INVALID_FLAG = 7
_RETINAFACE_ROWS = (4, 14, 19, 20)  # a box alone; with points; with their flags; and with a measure of blur


def read_wider(path: Path, images: Path) -> list[LabelledPhoto]:
    lines = [(number, text.strip()) for number, text in enumerate(files.read_text(path).splitlines(), 1)]
    if _is_retinaface([text for _, text in lines if text]):
        return _read_retinaface(path, lines, images)
    pending = [(number, text) for number, text in reversed(lines) if text and not text.startswith("#")]

    def take(what: str) -> tuple[int, str]:
        if not pending:
            raise TrtfaceError(f"{path} ends where {what} should follow.", "Check that the file is whole.")
        return pending.pop()

    def wrong(number: int, text: str, what: str) -> TrtfaceError:
        return TrtfaceError(f"{path}, line {number}: expected {what}, found {text[:60]!r}.", "See docs/training.md.")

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


def _is_retinaface(lines: list[str]) -> bool:
    """In WIDER's own format, a face follows a count and never a comment."""
    return any(text.startswith("#") and _face_row(after) for text, after in pairwise(lines)) and not any(
        map(str.isdecimal, lines)
    )


def _read_retinaface(path: Path, lines: list[tuple[int, str]], images: Path) -> list[LabelledPhoto]:
    blocks: list[tuple[str, list[list[float]]]] = []
    for number, text in lines:
        if text.startswith("#"):
            blocks.append((text[1:].strip(), []))
        elif blocks and len(row := numbers(text)) in _RETINAFACE_ROWS:
            blocks[-1][1].append(row)
        elif text:
            raise TrtfaceError(
                f"{path}, line {number}: expected `# photo`, or a box and five points, found {text[:60]!r}.",
                "See docs/training.md.",
            )
    photos = []
    for name, rows in blocks:
        points = [flagged_points(row[4:19], unlabelled=-1) for row in rows]
        boxes = np.array([row[:4] for row in rows])
        photos.append(LabelledPhoto.of(name, images, boxes, np.zeros(len(rows), bool), points))
    return photos


def _face_row(text: str) -> list[float]:
    row = numbers(text)
    return row if len(row) >= 4 else []
