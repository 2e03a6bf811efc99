"""The default training images: mosaics of crops, each scaled around a face.

They hold many times more faces a pixel than plain crops do, which is what a small budget needs.
"""

from itertools import pairwise

import numpy as np

from trtface.training.augment import degrade, occlude, recolour, warp_boxes
from trtface.training.batch import Sample
from trtface.training.window import Pyramid, Window

# Tiles along a side, the share of such mosaics, and the sizes that a tile's chosen face is scaled to
# in a mosaic of USUAL_SIDE pixels.
_LAYOUTS = ((1, 0.14, (50, 600)), (2, 0.3, (24, 280)), (3, 0.3, (12, 130)), (4, 0.26, (9, 70)))
USUAL_SIDE = 736
# A batch's width and height, in sides. On one square, a coarse level learns its place in the map and not the face,
# and never meets the padding that an odd number of cells brings.
_SHAPES = ((1, 0.96), (1.17, 0.83), (0.87, 1.13), (1.26, 0.78), (1.04, 0.91), (0.91, 1.09))
_USUAL_SCALE = 0.85
_BACKGROUND_SHARE = 0.17  # of tiles, which show any place in any photo
_SMALLEST_FACE = 4.5
_LEAST_VISIBLE = 0.45


class Mosaics:
    def __init__(self, window: Window, side: int) -> None:
        self._window, self._side = window, side
        faces = [photo.boxes[~photo.ignored] for photo in window.photos]
        self._boxes = np.concatenate(faces)
        self._owners = np.repeat(np.arange(len(faces)), [len(each) for each in faces])
        self._sides = np.sqrt((self._boxes[:, 2:] - self._boxes[:, :2]).prod(axis=1))
        # One crop of a crowd shows many of its faces, so each needs choosing less often.
        self._shares = np.bincount(self._owners)[self._owners] ** -0.6

    def __call__(self, first: int, count: int, rng: np.random.Generator) -> list[Sample]:
        """The samples numbered from `first` on."""
        photos = self._window.indices(first // 2)
        faces = np.flatnonzero(np.isin(self._owners, photos))
        if len(faces) == 0:
            faces = np.arange(len(self._owners))
        width, height = (max(round(self._side * part / 32), 1) * 32 for part in _SHAPES[rng.integers(len(_SHAPES))])
        return [self._mosaic(photos, faces, width, height, rng) for _ in range(count)]

    def _mosaic(
        self, photos: np.ndarray, faces: np.ndarray, width: int, height: int, rng: np.random.Generator
    ) -> Sample:
        tiles, _, sizes = _LAYOUTS[rng.choice(len(_LAYOUTS), p=[share for _, share, _ in _LAYOUTS])]
        image = np.empty((height, width, 3), np.uint8)
        boxes, ignored = [], []
        for top, bottom in _cuts(height, tiles, rng):
            for left, right in _cuts(width, tiles, rng):
                side = float(np.exp(rng.uniform(*np.log(sizes)))) * self._side / USUAL_SIDE
                pyramid, centre, scale = self._choose(photos, faces, side, rng)
                tile = _crop(pyramid, centre, scale, side, np.array([right - left, bottom - top]), rng)
                image[top:bottom, left:right] = tile.image
                boxes.append(tile.boxes + np.array([left, top, left, top]))
                ignored.append(tile.ignored)
        return Sample(image, np.concatenate(boxes), np.concatenate(ignored))

    def _choose(
        self, photos: np.ndarray, faces: np.ndarray, side: float, rng: np.random.Generator
    ) -> tuple[Pyramid, np.ndarray, float]:
        """A photo, the point to show and the scale: mostly a face that is near `side` already."""
        if rng.random() < _BACKGROUND_SHARE:
            pyramid = self._window.pyramid(rng.choice(photos))
            return pyramid, rng.random(2) * pyramid.size, float(np.exp(rng.uniform(-0.7, 0.8)))
        stretch = np.log(side / (self._sides[faces] * _USUAL_SCALE))
        weights = self._shares[faces] * np.exp(-0.5 * (stretch / 0.6) ** 2) + 1e-30
        face = rng.choice(faces, p=weights / weights.sum())
        centre = (self._boxes[face, :2] + self._boxes[face, 2:]) / 2
        return self._window.pyramid(self._owners[face]), centre, side / self._sides[face]


def _cuts(side: int, tiles: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    inner = (np.arange(1, tiles) + rng.uniform(-0.2, 0.2, tiles - 1)) * side / tiles
    return list(pairwise([0, *inner.astype(int).tolist(), side]))


def _crop(
    pyramid: Pyramid, centre: np.ndarray, scale: float, face_side: float, size: np.ndarray, rng: np.random.Generator
) -> Sample:
    angle = np.radians(rng.uniform(-35, 35) if rng.random() < 0.2 else rng.normal(0, 3))
    stretch = np.exp(rng.normal(0, 0.05))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = scale * turn @ np.diag([rng.choice([-1, 1]) * stretch, 1 / stretch])

    # Put the point anywhere that shows most of the face, but waste few pixels outside the photo.
    slack = np.maximum(size / 2 - 0.4 * face_side, 0.06 * size)
    margin = np.minimum(0.45 * size / scale, pyramid.size / 2)
    middle = np.clip(centre + rng.uniform(-slack, slack) / scale, margin, pyramid.size - margin)
    matrix = np.column_stack([linear, size / 2 - linear @ middle])
    fill = (0.0,) * 3 if rng.random() < 0.5 else (rng.uniform(0, 255),) * 3
    image = pyramid.warp(matrix, (int(size[0]), int(size[1])), fill)

    whole = warp_boxes(pyramid.photo.boxes, matrix)
    boxes = np.clip(whole, 0, np.tile(size, 2))
    area, whole_area = ((each[:, 2:] - each[:, :2]).prod(axis=1) for each in (boxes, whole))
    ignored = pyramid.photo.ignored | (area < _SMALLEST_FACE**2) | (area < _LEAST_VISIBLE * whole_area)
    shown = area > 0.15 * whole_area
    occlude(image, boxes[~ignored], rng)
    return Sample(degrade(recolour(image, rng), face_side, rng), boxes[shown], ignored[shown])
