"""A window of decoded photos that slides through the training set.

Decoding a photo for every crop would cost as much as the network, and keeping all of them decoded
takes memory without bound. The window's place follows from the step alone, so training resumes.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from trtface.images import read_image
from trtface.labels.photo import LabelledPhoto

_WINDOW_PHOTOS, _LEAST_PHOTOS = 2048, 64  # over all sets and processes, and of any one
_MOST_PHOTOS = 768  # of one set, which bounds the memory
_LONGEST_SIDE = 2048  # kept of a large photo, which bounds the window's memory


class PhotoSet(NamedTuple):
    photos: Sequence[LabelledPhoto]
    weight: float  # how often it is drawn from, against the other sets


class Pyramid:
    """A photo and its halvings, so that any crop can be warped out without aliasing."""

    def __init__(self, photo: LabelledPhoto) -> None:
        self.photo = photo
        image = read_image(photo.path)
        self.size = np.array(image.shape[1::-1])
        self._images = [image]
        while min(image.shape[:2]) >= 128:
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            self._images.append(image)
        self._skipped = sum(max(each.shape) > _LONGEST_SIDE for each in self._images[:-1])
        del self._images[: self._skipped]

    def brightness(self, box: np.ndarray) -> float:
        """The mean of the middle of a box."""
        left, top, right, bottom = ((0.75 * box + 0.25 * box[[2, 3, 0, 1]]) / 2**self._skipped).astype(int).clip(min=0)
        return sum(cv2.mean(self._images[0][top : bottom + 1, left : right + 1])) / 3

    def warp(self, matrix: np.ndarray, size: tuple[int, int], fill: tuple[float, ...]) -> np.ndarray:
        """Apply a 2x3 matrix that maps box coordinates in the photo to those in the result."""
        scale = np.sqrt(abs(np.linalg.det(matrix[:, :2])))
        index = int(np.clip(np.floor(-np.log2(scale)) - self._skipped, 0, len(self._images) - 1))
        linear = matrix[:, :2] * 2 ** (index + self._skipped)
        shift = matrix[:, 2] + linear.sum(axis=1) / 2 - 0.5  # OpenCV counts from pixel centres
        return cv2.warpAffine(self._images[index], np.column_stack([linear, shift]), size, borderValue=fill)


class Window:
    """Of one set, from which this share of all crops comes."""

    def __init__(self, photos: Sequence[LabelledPhoto], share: float, seed: int, size: int) -> None:
        self.photos, self.share = photos, share
        self._size = min(size, len(photos))
        self.pyramid = lru_cache(maxsize=size)(lambda index: Pyramid(photos[index]))
        self._order = lru_cache(maxsize=2)(lambda lap: np.random.default_rng([seed, lap]).permutation(len(photos)))

    def indices(self, photos_seen: int) -> np.ndarray:
        """The photos in the window when this many, of all sets together, have left theirs."""
        lap, offset = divmod(int(photos_seen * self.share), len(self.photos))
        ahead = self._order(lap)[offset : offset + self._size]
        return np.concatenate([ahead, self._order(lap + 1)[: self._size - len(ahead)]])


def windows(sets: Sequence[PhotoSet], seed: int, part: int = 0, parts: int = 1) -> list[Window]:
    """Each process that makes batches has its own part of the photos, so memory does not grow with their number."""
    made, total = [], sum(each.weight for each in sets)
    for photos, weight in sets:
        own = photos[part::parts]
        size = max(int(min(_WINDOW_PHOTOS * weight / total, _MOST_PHOTOS)) // parts, _LEAST_PHOTOS)
        made.append(Window(own if len(own) >= _LEAST_PHOTOS else photos, weight / total, seed, size))
    return made
