"""The paper's augmentation (section 3.4): colour distortion, a square patch, and a flip."""

import numpy as np

from trtface.training.augment import distort_colours, warp_boxes
from trtface.training.batch import Sample
from trtface.training.window import Window


class PaperCrops:
    def __init__(self, window: Window, side: int) -> None:
        self._window, self._side = window, side

    def __call__(self, first: int, count: int, rng: np.random.Generator) -> list[Sample]:
        return [self._crop(index, rng) for index in rng.choice(self._window.indices(first // 4), count)]

    def _crop(self, index: int, rng: np.random.Generator) -> Sample:
        pyramid = self._window.pyramid(index)
        # One of five patches: the biggest square, or one of four smaller ones.
        patch = pyramid.size.min() * (1 if rng.random() < 0.2 else rng.uniform(0.3, 1))
        centre = patch / 2 + rng.random(2) * (pyramid.size - patch)
        linear = self._side / patch * np.diag([rng.choice([-1, 1]), 1])
        matrix = np.column_stack([linear, self._side / 2 - linear @ centre])

        boxes = warp_boxes(pyramid.photo.boxes, matrix)
        inside = (abs((boxes[:, :2] + boxes[:, 2:]) - self._side) < self._side).all(axis=1)
        image = distort_colours(pyramid.warp(matrix, (self._side, self._side), (0, 0, 0)), rng)
        return Sample(image, boxes[inside].clip(0, self._side), pyramid.photo.ignored[inside])
