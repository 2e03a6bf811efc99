"""What the two searches have in common."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from trtface.detections import Detections
from trtface.geometry.passes import Size

Box = tuple[float, float, float, float]


@dataclass(eq=False)
class Prior:
    """Where in a video's frame a new face may be. A cell is due from a mass of 1; a search empties what it covers."""

    mass: np.ndarray
    cell: float  # pixels
    resumed: bool = False  # a budget cut the last search short, and its coarse looks need no repeating yet

    def part(self, box: Box) -> np.ndarray:
        x1, y1, x2, y2 = (max(int(side / self.cell), 0) for side in box)
        return self.mass[y1 : y2 + 1, x1 : x2 + 1]


class Search(Protocol):
    """Deadlines are on `time.perf_counter`. Results are in the image's pixels."""

    scale: float  # at which the smallest face that is wanted is just found well
    landmarks: bool

    def look(self, image: np.ndarray, region: Box, deadline: float, prior: Prior | None) -> Detections:
        """The faces in a region."""

    def recheck(self, image: np.ndarray, boxes: np.ndarray, deadline: float) -> tuple[Detections, int]:
        """The faces at or near these boxes, and how many of the boxes there was time for."""

    def close(self) -> None: ...


def shrunk(image: np.ndarray, size: Size) -> np.ndarray:
    """From at most 16 pixels for each, so that the time follows the result's size and not the image's."""
    if image.shape[1] > 2.5 * size[0]:
        image = cv2.resize(image, (2 * size[0], 2 * size[1]))
    return cv2.resize(image, size)


def lattice(region: Box, width: float, height: float, overlap: float) -> list[Box]:
    """Tiles that cover a region, in reading order."""
    columns, rows = _spans(region[0], region[2], width, overlap), _spans(region[1], region[3], height, overlap)
    return [(x, y, min(x + width, region[2]), min(y + height, region[3])) for y in rows for x in columns]


def _spans(start: float, end: float, side: float, overlap: float) -> list[float]:
    """Where tiles of this side begin, to cover a range."""
    count = int(np.ceil((end - start - overlap) / (side - overlap) - 0.02))
    return [start] if count <= 1 else [start + (end - start - side) * index / (count - 1) for index in range(count)]
