"""Painting over faces."""

from functools import cache

import cv2
import numpy as np

from trtface.geometry.boxes import centres, sides
from trtface.geometry.passes import size_of

_MARGIN = 0.25  # of a face's size, on each side of a rectangle: hair, ears and chin
_MOSAIC_CELLS = 4  # along each side, margin included; with 5, detectors still find some faces
_OPAQUE_RADIUS = 1.42  # in half sides of the box; from the square root of 2 on, the ellipse holds the box's corners
_FADED_RADIUS = 1.18  # in opaque radii
_SAMPLES, _FILL_GRID, _OPACITY_GRID = 96, 12, 128


def hide_boxes(image: np.ndarray, boxes: np.ndarray, style: str) -> None:
    """In place."""
    if style == "blur":
        _blur(image, boxes)
        return
    for x1, y1, x2, y2 in _pixel_bounds(widened(boxes, _MARGIN), image):
        if (patch := image[y1:y2, x1:x2]).size and style == "mosaic":
            cells = cv2.resize(patch, (_MOSAIC_CELLS, _MOSAIC_CELLS), interpolation=cv2.INTER_AREA)
            patch[:] = cv2.resize(cells, size_of(patch), interpolation=cv2.INTER_NEAREST)
        else:
            patch[:] = 0


def widened(boxes: np.ndarray, share: float) -> np.ndarray:
    margin = share * sides(boxes)
    return boxes + np.hstack([-margin, margin])


def _blur(image: np.ndarray, boxes: np.ndarray) -> None:
    """A soft ellipse, from the face's mean colour and the colours around it. A true blur could be partly undone."""
    # The largest first, so that a box inside a face reads only that face's patch.
    boxes = boxes[np.argsort(-sides(boxes).prod(axis=1))]
    middles, radii = centres(boxes), _OPAQUE_RADIUS * sides(boxes) / 2 + 1
    outer = np.hstack([middles - _FADED_RADIUS * radii, middles + _FADED_RADIUS * radii])
    ring, weights = _ring()
    points = np.floor(middles[:, None] + radii[:, None] * ring).astype(int)
    inside = ((points >= 0) & (points < size_of(image))).all(axis=2)
    for (left, top, right, bottom), box, (x1, y1, x2, y2), samples, seen in zip(
        _pixel_bounds(boxes, image), outer.tolist(), _pixel_bounds(outer, image), points, inside, strict=True
    ):
        if (patch := image[y1:y2, x1:x2]).size:
            x, y = samples[seen].T
            face = image[top:bottom, left:right]
            tone = np.array(cv2.mean(face if face.size else patch)[:3])
            fill = _fill(tone, image[y, x], weights if len(x) == _SAMPLES else weights[:, seen])
            place = (box[0] - x1, box[1] - y1, box[2] - box[0], box[3] - box[1])
            opacity = _stretched(_opacity(), place, patch)
            patch[:] = cv2.blendLinear(_stretched(fill, place, patch), patch, opacity, 1 - opacity)


def _fill(tone: np.ndarray, colours: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A small picture: `tone` in the middle, and further out the samples around it, if the image holds any."""
    around = weights @ colours / weights.sum(axis=1, keepdims=True) if len(colours) else tone
    return (around + _tone_share() * (tone - around)).astype(np.uint8).reshape(_FILL_GRID, _FILL_GRID, 3)


@cache
def _tone_share() -> np.ndarray:
    return np.exp(-1.5 * (_grid(_FILL_GRID) ** 2).sum(axis=2)).reshape(-1, 1)


@cache
def _ring() -> tuple[np.ndarray, np.ndarray]:
    """Places just outside the opaque ellipse, in its radii, and each one's weight in each cell of the fill."""
    angles = np.linspace(0, 2 * np.pi, _SAMPLES, endpoint=False)
    ring = np.stack([np.cos(angles), np.sin(angles)], axis=1) * np.resize([1, 1.05, 1.1], _SAMPLES)[:, None]
    squared_distances = ((_grid(_FILL_GRID).reshape(-1, 1, 2) - ring) ** 2).sum(axis=2)
    # With more local weights the fill keeps the outline of the head, which detectors then take for a face.
    return ring, (1 / (squared_distances + 0.3)).astype(np.float32)


@cache
def _opacity() -> np.ndarray:
    inward = ((_FADED_RADIUS - np.linalg.norm(_grid(_OPACITY_GRID), axis=2)) / (_FADED_RADIUS - 1)).clip(0, 1)
    opacity = (inward**2 * (3 - 2 * inward)).astype(np.float32)
    opacity[[0, -1]] = opacity[:, [0, -1]] = 0
    return opacity


def _grid(cells: int) -> np.ndarray:
    """The x and y of each cell's centre, in opaque radii."""
    steps = ((np.arange(cells) + 0.5) / cells * 2 - 1) * _FADED_RADIUS
    return np.stack(np.meshgrid(steps, steps), axis=2)


def _stretched(grid: np.ndarray, place: tuple[float, float, float, float], patch: np.ndarray) -> np.ndarray:
    """The grid laid over this x, y, width and height of the patch."""
    x, y, across, down = place[0], place[1], place[2] / len(grid), place[3] / len(grid)
    matrix = np.array([[across, 0, x + (across - 1) / 2], [0, down, y + (down - 1) / 2]])
    return cv2.warpAffine(grid, matrix, size_of(patch), borderMode=cv2.BORDER_REPLICATE)


def _pixel_bounds(boxes: np.ndarray, image: np.ndarray) -> list[list[int]]:
    return np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]).clip(0, size_of(image) * 2).astype(int).tolist()
