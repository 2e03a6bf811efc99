"""A contact sheet of the least sure labels, to look over."""

import heapq
from collections.abc import Sequence

import cv2
import numpy as np

from trtface.detections import Detections
from trtface.geometry.boxes import centres, sides
from trtface.images import read_image
from trtface.labels.photo import LabelledPhoto
from trtface.media.outputs.drawing import GREEN, RED, WHITE, draw_faces, draw_text

_CELL, _CAPTION, _COLUMNS, _MOST = 160, 16, 10, 60
_CONTEXT = 2.2  # a cell's side, in sides of its face


def least_sure_sheet(photos: Sequence[LabelledPhoto], sure_from: float) -> np.ndarray:
    """The boxes that score nearest to the threshold: green for faces, and red for those that are ignored."""
    labels = ((photo, index) for photo in photos for index in range(len(photo.boxes)))
    nearest = heapq.nsmallest(_MOST, labels, key=lambda label: abs(label[0].scores[label[1]] - sure_from))
    cells = [_cell(*label) for label in nearest]
    cells += [np.zeros((_CELL + _CAPTION, _CELL, 3), np.uint8)] * (-len(cells) % _COLUMNS if cells else _COLUMNS)
    return np.vstack([np.hstack(cells[start : start + _COLUMNS]) for start in range(0, len(cells), _COLUMNS)])


def _cell(photo: LabelledPhoto, index: int) -> np.ndarray:
    face = Detections(photo.boxes, photo.scores)[index : index + 1]
    scale = _CELL / (_CONTEXT * max(float(sides(face.boxes).max()), 1))
    x, y = _CELL / 2 - scale * centres(face.boxes)[0]
    cell = cv2.warpAffine(read_image(photo.path), np.array([[scale, 0, x], [0, scale, y]]), (_CELL, _CELL))
    draw_faces(cell, face.scaled(scale, scale).shifted(x, y), RED if photo.ignored[index] else GREEN)
    cell = cv2.copyMakeBorder(cell, 0, _CAPTION, 0, 0, cv2.BORDER_CONSTANT)
    draw_text(cell, photo.path.name[-22:], (2, _CELL + _CAPTION - 4), 8, WHITE)
    return cell
