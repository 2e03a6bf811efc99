"""The parts of a picture in which faces count."""

import logging
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.geometry.passes import Rectangle, Size

Polygons = Sequence[Sequence[Sequence[float]]]

_MOST_ZONES, _MOST_CORNERS = 64, 256
_FURTHEST = 10**6  # pixels
_FORM = "Give its corners in order, as (x, y) in pixels. Two corners make a rectangle."


class Zones:
    """Polygons in the picture's pixels. A face is in one if the centre of its box is, or lies on its edge."""

    def __init__(self, polygons: Polygons) -> None:
        if not isinstance(polygons, list | tuple | np.ndarray) or not 0 < len(polygons) <= _MOST_ZONES:
            raise TrtfaceError(f"zones is a list of 1 to {_MOST_ZONES} polygons.", "Leave it out to look everywhere.")
        self.polygons = [checked_polygon(corners, f"Zone {number}") for number, corners in enumerate(polygons, 1)]
        self.bounds: tuple[Rectangle, ...] = tuple(
            tuple(np.concatenate([polygon.min(axis=0), polygon.max(axis=0)]).tolist()) for polygon in self.polygons
        )
        self._checked: Size | None = None
        self._warned = False

    def keep(self, faces: Detections) -> Detections:
        inside = [self._holds(((x1 + x2) / 2, (y1 + y2) / 2)) for x1, y1, x2, y2 in faces.boxes.tolist()]
        return faces if all(inside) else faces[np.array(inside)]

    def check(self, size: Size, name: str = "the picture") -> None:
        """Refuses a zone in which no face of a picture of this size could be."""
        if size == self._checked:
            return
        far = np.array(size, np.float32)
        for number, polygon in enumerate(self.polygons, 1):
            where = f"{name}, which has {size[0]}x{size[1]} pixels."
            if not _overlaps(polygon, far):
                raise TrtfaceError(f"Zone {number} lies outside {where}", "Count pixels from its top left corner.")
            if not self._warned and ((polygon < 0) | (polygon > far)).any():
                self._warned = True
                logging.getLogger("trtface").warning(f"Part of zone {number} lies outside {where}")
        self._checked = size

    def _holds(self, point: tuple[float, float]) -> bool:
        return any(cv2.pointPolygonTest(polygon, point, False) >= 0 for polygon in self.polygons)


def checked_polygon(given: Any, name: str) -> np.ndarray:
    try:
        corners = np.array(given)
    except ValueError:
        corners = np.zeros(0)
    if corners.dtype.kind not in "iuf" or corners.shape[1:] != (2,) or not 2 <= len(corners) <= _MOST_CORNERS:
        raise TrtfaceError(f"{name} is not a list of 2 to {_MOST_CORNERS} corners.", _FORM)
    if not (abs(corners := corners.astype(float)) <= _FURTHEST).all():
        raise TrtfaceError(f"{name} has a corner that lies in no picture.", _FORM)
    if len(corners) == 2:
        if (corners[1] <= corners[0]).any():
            raise TrtfaceError(
                f"{name} is a rectangle whose second corner is not below and to the right of its first.",
                "Give x1,y1,x2,y2, and not a width and a height.",
            )
        corners = _rectangle(*corners)
    if _crosses(corners, corners):
        raise TrtfaceError(f"{name} has edges that cross each other.", _FORM)
    if cv2.contourArea(polygon := corners.astype(np.float32)) <= 1:
        raise TrtfaceError(f"{name} covers no more than one pixel.", "Give its corners in pixels, not as fractions.")
    return polygon


def _rectangle(near: np.ndarray, far: np.ndarray) -> np.ndarray:
    return np.array([near, (far[0], near[1]), far, (near[0], far[1])])


def _overlaps(polygon: np.ndarray, far: np.ndarray) -> bool:
    picture = _rectangle(np.full(2, 0.25), far - 0.25)  # inset, so that touching the picture's edge is not enough
    return (
        bool(((polygon > 0) & (polygon < far)).all(axis=1).any())
        or any(cv2.pointPolygonTest(polygon, corner, False) >= 0 for corner in picture.tolist())
        or _crosses(polygon, picture)
    )


def _crosses(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether an edge of one polygon passes through an edge of the other."""
    return bool((_straddled(first, second) & _straddled(second, first).T).any())


def _straddled(lines: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each edge of `lines` and each of `others`: whether the ends of the second lie either side of the first."""
    along, towards = (np.roll(lines, -1, axis=0) - lines)[:, None], others[None] - lines[:, None]
    sides = np.sign(along[..., 0] * towards[..., 1] - along[..., 1] * towards[..., 0])
    return sides * np.roll(sides, -1, axis=1) < 0
