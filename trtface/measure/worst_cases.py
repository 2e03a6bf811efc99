"""A contact sheet of the pictures on which two detectors disagree most."""

import cv2
import numpy as np

from trtface.geometry.passes import resize, scale_size, size_of
from trtface.graph.comparison import Difference
from trtface.media.outputs.drawing import BLUE, GREEN, RED, WHITE, draw_faces, draw_text
from trtface.media.sampling import Picture

_CELL = (640, 480)
_CAPTION = 24
_COLUMNS, _MOST = 3, 6


class WorstCases:
    def __init__(self) -> None:
        self._cells: list[tuple[float, np.ndarray]] = []

    def offer(self, picture: Picture, difference: Difference) -> None:
        if len(self._cells) < _MOST or difference.severity > self._cells[-1][0]:
            self._cells.append((difference.severity, _cell(picture, difference)))
            self._cells = sorted(self._cells, key=lambda cell: -cell[0])[:_MOST]

    def sheet(self) -> np.ndarray:
        cells = [cell for _, cell in self._cells]
        columns = min(_COLUMNS, len(cells))
        cells += [np.zeros_like(cells[0])] * (-len(cells) % columns)
        grid = np.vstack([np.hstack(cells[start : start + columns]) for start in range(0, len(cells), columns)])
        legend = np.zeros((_CAPTION + 8, grid.shape[1], 3), np.uint8)
        for index, (text, colour) in enumerate((("found by both", GREEN), ("lost", RED), ("gained", BLUE))):
            draw_text(legend, text, (8 + 180 * index, _CAPTION - 2), 14, colour)
        return np.vstack([legend, grid])


def _cell(picture: Picture, difference: Difference) -> np.ndarray:
    size = size_of(picture.image)
    scale = min(_CELL[0] / size[0], _CELL[1] / size[1])
    image = resize(picture.image, scale_size(size, scale)).copy()
    for faces, colour in ((difference.kept, GREEN), (difference.lost, RED), (difference.gained, BLUE)):
        draw_faces(image, faces.scaled(scale, scale), colour)
    below, right = _CELL[1] - image.shape[0], _CELL[0] - image.shape[1]
    cell = cv2.copyMakeBorder(image, _CAPTION, below, 0, right + 4, cv2.BORDER_CONSTANT)
    caption = f"{len(difference.lost)} lost, {len(difference.gained)} gained: {picture.name[-48:]}"
    draw_text(cell, caption, (4, _CAPTION - 7), 11, WHITE)
    return cell
