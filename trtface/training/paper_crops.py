"""The paper's augmentation (section 3.4): colour distortion, a square patch, and a flip."""

from collections.abc import Sequence

import numpy as np

from trtface.training.augment import distort_colours, warp_boxes, warp_landmarks
from trtface.training.batch import Sample
from trtface.training.window import Pyramid, Window


class PaperCrops:
    def __init__(self, windows: Sequence[Window], side: int) -> None:
        self._windows, self._side = windows, side

    def __call__(self, first: int, count: int, rng: np.random.Generator) -> list[Sample]:
        drawn = rng.choice(len(self._windows), count, p=[window.share for window in self._windows])
        windows = [self._windows[index] for index in drawn]
        return [self._crop(window.pyramid(rng.choice(window.indices(first // 4))), rng) for window in windows]

    def _crop(self, pyramid: Pyramid, rng: np.random.Generator) -> Sample:
        # One of five patches: the biggest square, or one of four smaller ones.
        patch = pyramid.size.min() * (1 if rng.random() < 0.2 else rng.uniform(0.3, 1))
        centre = patch / 2 + rng.random(2) * (pyramid.size - patch)
        linear = self._side / patch * np.diag([rng.choice([-1, 1]), 1])
        matrix = np.column_stack([linear, self._side / 2 - linear @ centre])

        photo = pyramid.photo
        boxes, points = warp_boxes(photo.boxes, matrix), warp_landmarks(photo.landmarks, matrix)
        inside = (abs((boxes[:, :2] + boxes[:, 2:]) - self._side) < self._side).all(axis=1)
        image = distort_colours(pyramid.warp(matrix, (self._side, self._side), (0, 0, 0)), rng)
        return Sample(
            image, boxes[inside].clip(0, self._side), photo.ignored[inside], points[inside], photo.scores[inside]
        )
