"""One pass of the network over a part of an image: what it is shown, and where its boxes belong."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from trtface.detections import Detections
from trtface.geometry.boxes import centres, sides

Size = tuple[int, int]  # width, height
Rectangle = tuple[float, float, float, float]  # x1, y1, x2, y2
Window = tuple[int, int, int, int]  # the same, in whole pixels
_EVERYWHERE = (-math.inf, -math.inf, math.inf, math.inf)
_GRID = 32  # a window that begins on the network's grid gives the boxes that the whole picture would


@dataclass(frozen=True)
class Pass:
    scaled: Size  # the whole image is resized to this,
    canvas: Size  # and this much of it is shown, with black beyond its right and bottom edges,
    origin: tuple[int, int] = (0, 0)  # from here on
    mirrored: bool = False
    # The faces that are this pass's to report, in scaled pixels. The rest are other passes' work.
    longer_side_over: float = 0
    shorter_side_under: float = math.inf
    centres_within: Rectangle = _EVERYWHERE
    boxes_within: Rectangle | None = None
    # Faces inside these windows are a finer pass's, unless their shorter side is over `too_large_for_windows`.
    windows: tuple[Rectangle, ...] = ()
    too_large_for_windows: float = math.inf

    def render(self, scaled: np.ndarray) -> np.ndarray:
        """The network's input, from the image at this pass's scale."""
        (x, y), (width, height) = self.origin, self.canvas
        part = (cv2.flip(scaled, 1) if self.mirrored else scaled)[y : y + height, x : x + width]
        if part.shape[:2] == (height, width):
            return np.ascontiguousarray(part)
        return cv2.copyMakeBorder(part, 0, height - part.shape[0], 0, width - part.shape[1], cv2.BORDER_CONSTANT)

    def place(self, faces: Detections, image: Size) -> Detections:
        """Keep this pass's own faces, and move them to the image's pixels."""
        if len(faces) == 0:
            return faces
        if self.origin != (0, 0):
            faces = faces.shifted(*self.origin)
        if (self.longer_side_over, self.shorter_side_under, self.centres_within) != (0, math.inf, _EVERYWHERE):
            size, centre = sides(faces.boxes), centres(faces.boxes)
            own = (size.max(axis=1) > self.longer_side_over) & (size.min(axis=1) < self.shorter_side_under)
            own &= ((centre >= self.centres_within[:2]) & (centre <= self.centres_within[2:])).all(axis=1)
            if self.boxes_within:
                own &= _inside(faces.boxes, self.boxes_within)
            for finer in self.windows:
                own &= ~_inside(faces.boxes, finer) | (size.min(axis=1) > self.too_large_for_windows)
            faces = faces if own.all() else faces[own]
        if self.mirrored:
            faces = faces.mirrored(self.scaled[0])
        if self.scaled != image:
            faces = faces.scaled(image[0] / self.scaled[0], image[1] / self.scaled[1])
        return faces


def _inside(boxes: np.ndarray, rectangle: Rectangle) -> np.ndarray:
    return np.all((boxes[:, :2] >= rectangle[:2]) & (boxes[:, 2:] <= rectangle[2:]), axis=1)


def enclosing(rectangles: Sequence[Rectangle]) -> Rectangle:
    left, top, right, bottom = zip(*rectangles, strict=True)
    return min(left), min(top), max(right), max(bottom)


def window(rectangle: Rectangle, margin: float, size: Size, grid: int = _GRID) -> Window:
    """The part of a picture that holds the rectangle and a margin, widened to a grid. It is never empty."""
    (x1, y1, x2, y2), (width, height) = rectangle, size
    left = int(min(max(x1 - margin, 0), width - 1)) // grid * grid
    top = int(min(max(y1 - margin, 0), height - 1)) // grid * grid
    right = min(max(math.ceil((x2 + margin) / grid) * grid, left + grid), width)
    bottom = min(max(math.ceil((y2 + margin) / grid) * grid, top + grid), height)
    return left, top, right, bottom


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def scale_size(size: Size, scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def scale_to_fit(size: Size, frame: Size) -> float:
    return min(1, frame[0] / size[0], frame[1] / size[1])


def halvings(size: Size, target: Size) -> list[Size]:
    """Halving while that fits, then interpolating, is as fast as bilinear alone and has none of its aliasing."""
    steps = []
    while size[0] > 2 * target[0] and size[1] > 2 * target[1]:
        steps.append(size := (size[0] // 2, size[1] // 2))
    return steps


def resize(image: np.ndarray, size: Size) -> np.ndarray:
    for step in halvings(size_of(image), size):
        image = cv2.resize(image, step)
    return image if size_of(image) == size else cv2.resize(image, size)
