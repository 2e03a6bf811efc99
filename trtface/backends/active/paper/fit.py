"""Fitting the Beta densities to labelled photos."""

from collections.abc import Iterable, Iterator

import numpy as np
from numba import njit

from trtface.backends.active.paper.cascade import Cascade
from trtface.backends.active.paper.edges import edge_integrals, proportion
from trtface.backends.active.paper.model import SearchModel
from trtface.backends.active.paper.poses import FAMILIES, FIRST_SIZE, INTERVALS, LEVELS, SIZES
from trtface.backends.active.paper.search import PaperSearch, view_of
from trtface.constants import CASCADE_THRESHOLD
from trtface.errors import TrtfaceError
from trtface.geometry.boxes import iou, sides
from trtface.geometry.planner import Coverage

_SAMPLES = 16  # of each face, interval and level
_BACKGROUND_SAMPLES = 100
_FACES_A_PHOTO = 8
_LEAST_FACES = 10
_REACH = 112  # pixels of a view around its face: the largest window, from any cell that holds the centre


def fit(photos: Iterable[tuple[np.ndarray, np.ndarray]], cascade: Cascade) -> tuple[SearchModel, int]:
    """From pairs of an image and its faces' boxes. Also gives the number of faces that it learnt from."""
    oracle = PaperSearch(SearchModel(cascade, np.ones((LEVELS, FAMILIES, 1 + INTERVALS, 2))), Coverage())
    rng, faces = np.random.default_rng(0), 0
    moments = np.zeros((LEVELS, FAMILIES, 1 + INTERVALS, 3))  # the count, the sum and the sum of squares
    for image, boxes in photos:
        for centre, side in _as_the_cascade_sees_them(oracle, image, boxes):
            faces += 1
            for interval in range(INTERVALS):
                scale = rng.uniform(*SIZES[[FIRST_SIZE[interval], FIRST_SIZE[interval + 1] - 1]]) / side
                if scale <= 1.5:  # an enlarged face has fewer edges than a real one
                    near, far = np.maximum(centre - _REACH / scale, 0), centre + _REACH / scale
                    view = view_of(image, (near[0], near[1], far[0], far[1]), scale)
                    centres = np.tile((centre - view.origin) * scale, (_SAMPLES, 1))
                    _count(edge_integrals(view.grey), centres, rng.random(centres.shape), moments[:, :, 1 + interval])
            _count_background(image, boxes, min(1, rng.uniform(SIZES[0], SIZES[-1]) / side), rng, moments[:, :, 0])
    if faces < _LEAST_FACES or not moments[..., 0].all():
        raise TrtfaceError(
            f"The cascade finds {faces} of the labelled faces, and fitting needs {_LEAST_FACES}, some of them over 45 "
            "pixels.",
            "Add photos of faces that look at the camera.",
        )
    mean = (moments[..., 1] / moments[..., 0]).clip(1e-3, 1 - 1e-3)
    variance = (moments[..., 2] / moments[..., 0] - mean**2).clip(1e-5)
    sharpness = (mean * (1 - mean) / variance - 1).clip(0.5, 500)
    return SearchModel(cascade, np.stack([mean * sharpness, (1 - mean) * sharpness], axis=-1)), faces


def _as_the_cascade_sees_them(
    oracle: PaperSearch, image: np.ndarray, boxes: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    """Labels differ in how loosely they are drawn, and a face that the oracle misses is not worth finding."""
    boxes = boxes[sides(boxes).min(axis=1) >= SIZES[0]]
    for box in boxes[np.argsort(-sides(boxes).min(axis=1))[:_FACES_A_PHOTO]]:
        (x, y), side = (box[:2] + box[2:]) / 2, float(np.sqrt(sides(box[None]).prod()))
        around = x - 0.9 * side, y - 0.9 * side, x + 0.9 * side, y + 0.9 * side
        found = oracle.search_tile(view_of(image, around, min(1, 1.3 * SIZES[0] / side)), thorough=True)
        for face in found.boxes[(found.scores >= CASCADE_THRESHOLD) & (iou(box[None], found.boxes)[0] >= 0.25)][:1]:
            yield (face[:2] + face[2:]) / 2, float(face[2] - face[0])


def _count_background(
    image: np.ndarray, boxes: np.ndarray, scale: float, rng: np.random.Generator, moments: np.ndarray
) -> None:
    grey = view_of(image, (0, 0, image.shape[1], image.shape[0]), min(scale, 1024 / max(image.shape))).grey
    points = rng.random((_BACKGROUND_SAMPLES, 2))
    at = points[:, None] * image.shape[1::-1]
    points = points[~np.any(np.all((at >= boxes[:, :2]) & (at <= boxes[:, 2:]), axis=2), axis=1)]
    _count(edge_integrals(grey), points * grey.shape[::-1], rng.random(points.shape), moments)


@njit(cache=True)
def _count(edges: np.ndarray, points: np.ndarray, places: np.ndarray, moments: np.ndarray) -> None:
    """Ask every question of cells that hold these points, each at the given place in its cell."""
    for index in range(len(points)):
        for level in range(LEVELS):
            x = min(max(round(points[index, 0] - places[index, 0] * (1 << level)), 0), edges.shape[1] - 2)
            y = min(max(round(points[index, 1] - places[index, 1] * (1 << level)), 0), edges.shape[0] - 2)
            for family in range(FAMILIES):
                share = proportion(edges, x, y, level, family)
                for power in range(3):
                    moments[level, family, power] += share**power
