"""Finding the faces of a picture that is too large for an engine, or too crowded for one result."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Protocol

import numpy as np

from trtface.contract import Contract
from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.geometry.passes import Size, resize, scale_size, size_of
from trtface.geometry.postprocess import merge
from trtface.pixels import Pixels

_TILE_IN_OVERLAPS = 4
_LEAST_MAX_FACES = 100
_EDGE = 2  # pixels from a tile's edge, within which a box is taken to be cut off by it


class LimitedDetector(Protocol):
    contract: Contract
    input_size: Size | None
    max_faces: int

    def detect_frames(self, frames: Sequence[Pixels]) -> list[Detections]: ...


class TiledDetector:
    """Searches every picture at its own resolution, however many faces it holds."""

    def __init__(self, detector: LimitedDetector) -> None:
        self.contract, self._detector = detector.contract, detector
        self._least_overlap = 2 * self.contract.face_sizes.reliable
        self._least_tile = 2 * self._least_overlap
        if detector.input_size and min(detector.input_size) < self._least_tile:
            raise TrtfaceError(
                "An engine of {}x{} is too small to hide faces with.".format(*detector.input_size),
                f"Build one whose sides are at least {self._least_tile} pixels.",
            )
        if detector.max_faces < _LEAST_MAX_FACES:
            raise TrtfaceError(
                f"This engine gives at most {detector.max_faces} faces, which is too few to hide a crowd.",
                f"Build it with --max-faces {_LEAST_MAX_FACES} or more.",
            )

    def __call__(self, image: np.ndarray) -> Detections:
        size, engine = size_of(image), self._detector.input_size
        if engine is None:
            return self._in_crowd(image)
        if size[0] <= engine[0] and size[1] <= engine[1]:
            found, largest = [self._in_crowd(image)], self.contract.face_sizes.largest
            if min(size) <= self.contract.face_sizes.whole_image:
                return found[0]
        else:
            largest = self._overlap(engine)
            found = list(self._in_tiles(image, engine))
        # A smaller copy finds the faces that are too large for this one.
        smaller = scale_size(size, max(1 / _TILE_IN_OVERLAPS, 1.25 * self.contract.face_sizes.reliable / largest))
        found.append(self(resize(image, smaller)).scaled(size[0] / smaller[0], size[1] / smaller[1]))
        return merge(found, self.contract.nms_iou)

    def _in_crowd(self, image: np.ndarray) -> Detections:
        (faces,), (width, height) = self._detector.detect_frames([Pixels.of(image)]), size_of(image)
        # The candidates for NMS are limited too, so faces can be lost well before the count reaches its limit.
        if len(faces) < self._detector.max_faces / 2 or max(width, height) <= 2 * self._least_tile:
            return faces
        half = (max(width, height) + self._overlap((width, height))) // 2 + 1
        tile = (half, height) if width >= height else (width, half)
        return merge([faces, *self._in_tiles(image, tile)], self.contract.nms_iou)

    def _in_tiles(self, image: np.ndarray, tile: Size) -> Iterator[Detections]:
        """A face that is smaller than the overlap is whole in some tile, so the pieces in other tiles are dropped."""
        width, height = size_of(image)
        for x1, y1, x2, y2 in tiles((width, height), tile, self._overlap(tile)):
            faces = self._in_crowd(image[y1:y2, x1:x2]).shifted(x1, y1)
            room = np.array([x1, y1, -x2, -y2]) + _EDGE * np.array([x1 > 0, y1 > 0, x2 < width, y2 < height])
            yield faces[(faces.boxes * (1, 1, -1, -1) >= room).all(axis=1)]

    def _overlap(self, tile: Size) -> int:
        return min(max(min(tile) // _TILE_IN_OVERLAPS, self._least_overlap), self.contract.face_sizes.largest)


def tiles(image: Size, tile: Size, overlap: int) -> Iterator[tuple[int, int, int, int]]:
    """Evenly spread rectangles of one size that cover the image, and share at least `overlap` with their neighbours."""

    def spans(length: int, side: int) -> list[tuple[int, int]]:
        if length <= side:
            return [(0, length)]
        steps = math.ceil((length - side) / (side - overlap))
        return [(start := step * (length - side) // steps, start + side) for step in range(steps + 1)]

    for (x1, x2), (y1, y2) in product(*map(spans, image, tile)):
        yield x1, y1, x2, y2
