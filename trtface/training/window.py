"""A window of decoded photos that slides through the training set.

Decoding a photo for every crop would cost as much as the network, and keeping all of them decoded
takes memory without bound. The window's place follows from the step alone, so training resumes.
"""

from functools import lru_cache

import cv2
import numpy as np

from trtface.images import read_image
from trtface.labels.photo import LabelledPhoto

WINDOW_PHOTOS = 768
_LONGEST_SIDE = 2048  # kept of a large photo, which bounds the window's memory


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

    def warp(self, matrix: np.ndarray, size: tuple[int, int], fill: tuple[float, ...]) -> np.ndarray:
        """Apply a 2x3 matrix that maps box coordinates in the photo to those in the result."""
        scale = np.sqrt(abs(np.linalg.det(matrix[:, :2])))
        index = int(np.clip(np.floor(-np.log2(scale)) - self._skipped, 0, len(self._images) - 1))
        linear = matrix[:, :2] * 2 ** (index + self._skipped)
        shift = matrix[:, 2] + linear.sum(axis=1) / 2 - 0.5  # OpenCV counts from pixel centres
        return cv2.warpAffine(self._images[index], np.column_stack([linear, shift]), size, borderValue=fill)


class Window:
    def __init__(self, photos: list[LabelledPhoto], seed: int, size: int) -> None:
        self.photos = photos
        self._size = min(size, len(photos))
        self.pyramid = lru_cache(maxsize=size)(lambda index: Pyramid(photos[index]))
        self._order = lru_cache(maxsize=2)(lambda lap: np.random.default_rng([seed, lap]).permutation(len(photos)))

    def indices(self, start: int) -> np.ndarray:
        """The photos in the window when `start` of them have left it."""
        lap, offset = divmod(start, len(self.photos))
        order = np.concatenate([self._order(lap), self._order(lap + 1)])
        return order[offset : offset + self._size]
