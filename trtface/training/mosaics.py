"""The default training images: mosaics of crops, each scaled around a face or a known false alarm.

They hold many times more faces a pixel than plain crops do, which is what a small budget needs.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trtface.geometry.boxes import centres, sides
from trtface.training.augment import degrade, occlude, recolour, warp_boxes, warp_landmarks
from trtface.training.batch import Sample
from trtface.training.window import Pyramid, Window

# Tiles along a side, the share of such mosaics, and the sizes that a tile's chosen face is scaled to
# in a mosaic of USUAL_SIDE pixels.
_LAYOUTS = ((1, 0.13, (60, 600)), (2, 0.31, (16, 240)), (3, 0.33, (10, 110)), (4, 0.23, (8, 60)))
USUAL_SIDE = 736
# A batch's width and height, in sides. On one square, a coarse level learns its place in the map and not the face,
# and never meets the padding that an odd number of cells brings.
_SHAPES = ((1, 0.96), (1.17, 0.83), (0.87, 1.13), (1.26, 0.78), (1.04, 0.91), (0.91, 1.09))
_USUAL_SCALE = 0.75  # a face that has been shrunk has a better label than it could be given at that size
_NEW_PHOTOS_A_MOSAIC = 2
_BACKGROUND_SHARE = 0.1  # of tiles, which show any place in any photo
_SCENE_SHARE = 0.35  # of one-tile mosaics, which a photo fills. Only these show the coarsest levels a whole scene
_MOST_SCENE_ZOOM = 6  # the largest faces are enlarged and smooth, so bare ground must be seen as smooth too
_ENLARGED_SHARE = 0.2  # of background tiles: a 12 MP photo is smooth, and its blobs would pass for faces
_PACKED_SHARE = 0.92  # of tiles, which shrink to a small photo. The rest teach the look of padding
_SMALLEST_TILE = 56
_TURNED_SHARE = 0.08  # of tiles, which lie on their side or upside down
_DARK = 90  # a face brighter than this is passed over half of the time, since most photos are of light faces
_SMALLEST_FACE = 4.5
_LEAST_VISIBLE = 0.45

_Area = tuple[int, int, int, int]  # left, top, width, height


class _Shot(NamedTuple):
    pyramid: Pyramid
    centre: np.ndarray  # the point of the photo to show
    scale: float


class Mosaics:
    def __init__(self, windows: Sequence[Window], side: int) -> None:
        self._sets, self._side = [_Subjects(window) for window in windows], side
        self._shares = np.cumsum([window.share for window in windows])

    def __call__(self, first: int, count: int, rng: np.random.Generator) -> list[Sample]:
        """The samples numbered from `first` on."""
        for each in self._sets:
            each.move_to(first * _NEW_PHOTOS_A_MOSAIC)
        width, height = (max(round(self._side * part / 32), 1) * 32 for part in _SHAPES[rng.integers(len(_SHAPES))])
        return [self._mosaic(width, height, rng) for _ in range(count)]

    def _mosaic(self, width: int, height: int, rng: np.random.Generator) -> Sample:
        tiles, _, sizes = _LAYOUTS[rng.choice(len(_LAYOUTS), p=[share for _, share, _ in _LAYOUTS])]
        image, labels = np.empty((height, width, 3), np.uint8), []
        free = [(x, y, w, h) for y, h in _cuts(height, tiles, rng) for x, w in _cuts(width, tiles, rng)]
        while free:
            left, top, *room = area = free.pop()
            side = min(float(np.exp(rng.uniform(*np.log(sizes)))) * self._side / USUAL_SIDE, 0.9 * min(room))
            subjects = self._sets[_draw(self._shares, rng)]
            scene = tiles == 1 and rng.random() < _SCENE_SHARE
            shot = subjects.scene(room, rng) if scene else subjects.choose(side, min(room), rng)
            size = _fitted(shot.pyramid.size * shot.scale, room) if rng.random() < _PACKED_SHARE else np.array(room)
            free += _left_over(area, *size.tolist())
            tile = _crop(shot, side, size, rng)
            image[top : top + size[1], left : left + size[0]] = tile.image
            corner = np.array([left, top])
            labels.append((tile.boxes + np.tile(corner, 2), tile.ignored, tile.landmarks + corner, tile.scores))
        return Sample(image, *map(np.concatenate, zip(*labels, strict=True)))


class _Subjects:
    """The faces and known false alarms of one set, on which tiles are centred."""

    def __init__(self, window: Window) -> None:
        self._window = window
        boxes = [np.concatenate([photo.boxes[~photo.ignored], photo.false_alarms]) for photo in window.photos]
        counts = np.array([len(each) for each in boxes])
        self._boxes, self._firsts = np.concatenate(boxes), np.cumsum([0, *counts])
        self._owners = np.repeat(np.arange(len(boxes)), counts)
        self._sides = np.sqrt(sides(self._boxes).prod(axis=1).clip(min=1))
        self._is_face = np.concatenate(
            [np.arange(count) < (~photo.ignored).sum() for photo, count in zip(window.photos, counts, strict=True)]
        )
        # One crop of a crowd shows many of its faces, so each needs choosing less often.
        self._weights = counts[self._owners] ** -0.6

    def move_to(self, photos_seen: int) -> None:
        self._photos = self._window.indices(photos_seen)
        ranges = map(np.arange, self._firsts[self._photos], self._firsts[self._photos + 1])
        self._present = np.concatenate(list(ranges))

    def scene(self, room: Sequence[int], rng: np.random.Generator) -> _Shot:
        pyramid = self._window.pyramid(rng.choice(self._photos))
        zoom = np.exp(rng.uniform(0, np.log(_MOST_SCENE_ZOOM)))
        return _Shot(pyramid, rng.random(2) * pyramid.size, (room / pyramid.size).max() * zoom)

    def choose(self, side: float, room: int, rng: np.random.Generator) -> _Shot:
        """Mostly a subject that is near `side` already."""
        if len(self._present) == 0 or rng.random() < _BACKGROUND_SHARE:
            pyramid = self._window.pyramid(rng.choice(self._photos))
            scale = np.exp(rng.uniform(0.8, 2) if rng.random() < _ENLARGED_SHARE else rng.uniform(-0.7, 0.8))
            return _Shot(pyramid, rng.random(2) * pyramid.size, float(scale))
        stretch = np.log(side / (self._sides[self._present] * _USUAL_SCALE)) * self._is_face[self._present]
        shares = np.cumsum(self._weights[self._present] * np.exp(-0.5 * (stretch / 0.6) ** 2) + 1e-30)
        for _ in range(3):
            subject = self._present[_draw(shares, rng)]
            pyramid, box = self._window.pyramid(self._owners[subject]), self._boxes[subject]
            if not self._is_face[subject]:  # a false alarm misleads at about its own size
                side = min(self._sides[subject] * np.exp(rng.normal(-0.1, 0.35)), 0.85 * room)
                break
            if rng.random() < 0.5 or pyramid.brightness(box) < _DARK:
                break
        return _Shot(pyramid, centres(box[None])[0], side / self._sides[subject])


def _draw(cumulative: np.ndarray, rng: np.random.Generator) -> int:
    return int(cumulative.searchsorted(rng.random() * cumulative[-1]))


def _cuts(side: int, tiles: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """Each tile's start and length."""
    inner = (np.arange(1, tiles) + rng.uniform(-0.2, 0.2, tiles - 1)) * side / tiles
    return [(start, end - start) for start, end in pairwise([0, *inner.astype(int).tolist(), side])]


def _fitted(photo: np.ndarray, room: Sequence[int]) -> np.ndarray:
    """A tile no larger than its photo, unless what that leaves is too small for another."""
    size = np.maximum(photo.astype(int), _SMALLEST_TILE)
    return np.where(size + _SMALLEST_TILE > room, room, size)


def _left_over(area: _Area, width: int, height: int) -> list[_Area]:
    left, top, whole_width, whole_height = area
    right, below = (
        (left + width, top, whole_width - width, height),
        (left, top + height, whole_width, whole_height - height),
    )
    return [each for each in (right, below) if min(each[2:]) > 0]


def _crop(shot: _Shot, face_side: float, size: np.ndarray, rng: np.random.Generator) -> Sample:
    (pyramid, centre, scale), photo = shot, shot.pyramid.photo
    quarters = rng.integers(1, 4) if rng.random() < _TURNED_SHARE else 0
    angle = np.radians(90 * quarters + (rng.uniform(-35, 35) if rng.random() < 0.15 else rng.normal(0, 3)))
    stretch = np.exp(rng.normal(0, 0.05))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = scale * turn @ np.diag([stretch if rng.random() < 0.5 else -stretch, 1 / stretch])

    # Put the point anywhere that shows most of the face, but waste few pixels outside the photo.
    view = size[::-1] if quarters % 2 else size
    slack = np.maximum(view / 2 - 0.4 * face_side, 0.06 * view)
    margin = np.minimum(0.48 * view / scale, pyramid.size / 2)
    middle = np.clip(centre + rng.uniform(-slack, slack) / scale, margin, pyramid.size - margin)
    matrix = np.column_stack([linear, size / 2 - linear @ middle])
    fill = (0.0,) * 3 if rng.random() < 0.5 else (rng.uniform(0, 255),) * 3
    image = pyramid.warp(matrix, (int(size[0]), int(size[1])), fill)

    whole = warp_boxes(photo.boxes, matrix)
    boxes = np.clip(whole, 0, np.tile(size, 2))
    area, whole_area = sides(boxes).prod(axis=1), sides(whole).prod(axis=1)
    ignored = photo.ignored | (area < _SMALLEST_FACE**2) | (area < _LEAST_VISIBLE * whole_area)
    shown = area > 0.15 * whole_area
    occlude(image, boxes[~ignored], rng)
    image = degrade(recolour(image, rng), face_side, rng)
    points = warp_landmarks(photo.landmarks[shown], matrix)
    return Sample(image, boxes[shown], ignored[shown], points, photo.scores[shown])
