"""What the search can ask, and what it needs of whatever answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from trtface.backends.active.answers import Answers
from trtface.detections import Detections
from trtface.geometry.passes import Size, size_of

Box = tuple[float, float, float, float]

GRID = 8  # views begin at multiples of this, so that a face meets the anchors as it does in the dense pass


class View(NamedTuple):
    """A part of the image, shown at a scale."""

    box: Box
    scale: float
    corner: tuple[int, int] = (0, 0)  # where it goes on the canvas

    @staticmethod
    def around(x: float, y: float, scale: float, shape: Size, image: Size, corner: tuple[int, int] = (0, 0)) -> "View":
        """As near to this centre as the image's edges allow."""
        width, height, step = shape[0] / scale, shape[1] / scale, GRID / scale
        left = max(min(round((x - width / 2) / step), -((width - image[0]) // step)), 0) * step
        top = max(min(round((y - height / 2) / step), -((height - image[1]) // step)), 0) * step
        return View((left, top, left + width, top + height), scale, corner)

    def is_whole(self, image: Size) -> bool:
        return all(map(math.isinf, self.inset(0, image)))

    def inset(self, margin: float, image: Size) -> Box:
        """Without a margin of shown pixels, except at the image's own edges, which cut no face."""
        (left, top, right, bottom), margin = self.box, margin / self.scale
        return (
            left + margin if left > 0 else -np.inf,
            top + margin if top > 0 else -np.inf,
            right - margin if right < image[0] - 0.5 else np.inf,
            bottom - margin if bottom < image[1] - 0.5 else np.inf,
        )

    def pixels(self, image: np.ndarray) -> tuple[np.ndarray, Box]:
        """What it shows, and the way back to the image: a factor across and down, then an offset."""
        left, top, right, bottom = self.box
        x, y = min(round(left), image.shape[1] - 1), min(round(top), image.shape[0] - 1)
        part = image[y : y + max(round(bottom - top), 1), x : x + max(round(right - left), 1)]
        height, width = part.shape[:2]
        size = (
            max(round(min(width, right - left) * self.scale), 1),
            max(round(min(height, bottom - top) * self.scale), 1),
        )
        return shrunk(part, size), (width / size[0], height / size[1], x, y)


class Question(NamedTuple):
    """One view that fills a canvas, or close-ups of candidates side by side on it, or with no view the dense pass."""

    canvas: Size
    views: list[View]
    work: float
    profit: float  # the faces that it is expected to put right, less the price of its work
    candidates: np.ndarray | None = None  # for close-ups: whose each is


@dataclass(frozen=True)
class Sight:
    """What an oracle sees in a view. Sizes are in shown pixels."""

    answers: Answers
    reliable: float  # the unit of the answers' sizes
    canvases: tuple[Size, ...]  # from the smallest
    margin: int  # a view answers for the faces whose centres are this far inside it
    octaves: int  # of face sizes, that a view answers for
    whole_octaves: int  # the same, for a view of the whole image
    overview: int  # an image shrunk to this side has no face too large to be seen
    close_up: float  # the largest that a face is shown in a close-up
    largest: float  # a view says nothing of a larger face
    skims: bool  # whether a shrunken view hints at faces that it cannot confirm


class Oracle(Protocol):
    """The network, or the paper's edge counts and cascade. Results are in the image's pixels."""

    sight: Sight
    landmarks: bool
    openings: list[Size]  # canvases for a first view of the whole image

    def work(self, canvas: Size) -> float: ...

    def dense_work(self, size: Size) -> float: ...

    def setup_work(self, size: Size) -> float:
        """What the next dense pass of this size costs besides."""

    def answer(self, image: np.ndarray, question: Question, deadline: float) -> tuple[Detections, np.ndarray]:
        """The faces, weak ones too, and the view that shows each. The deadline is on `time.perf_counter`."""

    def dense(self, image: np.ndarray, weak: bool, deadline: float) -> Detections: ...

    def prepare_openings(self, work: float) -> None:
        """Get ready to begin with a view of about this much work."""

    def prepare(self, canvases: Sequence[Size]) -> None:
        """Many questions will come on these canvases."""

    def expect(self, size: Size) -> None:
        """Many dense passes of this size will come."""

    def close(self) -> None: ...


def shrunk(image: np.ndarray, size: Size) -> np.ndarray:
    """From a few pixels for each, so that the time follows the result's size and not the image's."""
    if image.shape[1] > 7 * size[0]:
        image = cv2.resize(image, (2 * size[0], 2 * size[1]))
    return image if size_of(image) == size else cv2.resize(image, size)
