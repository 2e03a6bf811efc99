"""FDDB's ellipses, and the paper's regressor from boxes to them.

An ellipse is a row of: the radius along its angle, the radius across, the angle in radians, x and y.
"""

from dataclasses import dataclass

import numpy as np

from trtface.geometry.boxes import sides

_RIDGE = 0.1  # with few examples, the result stays near the inscribed ellipse


def extents(ellipses: np.ndarray) -> np.ndarray:
    """The box around each."""
    along, across, angle = ellipses[:, :3].T
    cos, sin = np.cos(angle), np.sin(angle)
    half = np.column_stack([np.hypot(along * cos, across * sin), np.hypot(along * sin, across * cos)])
    return np.hstack([ellipses[:, 3:] - half, ellipses[:, 3:] + half])


@dataclass(frozen=True, eq=False)
class EllipseRegressor:
    """Upright ellipses, as a linear function of a box's shape. A box says nothing of a head's tilt."""

    weights: np.ndarray

    @staticmethod
    def fit(boxes: np.ndarray, ellipses: np.ndarray) -> "EllipseRegressor":
        size, outer, features = sides(boxes), extents(ellipses), _features(boxes)
        targets = np.hstack([(ellipses[:, 3:] - (boxes[:, :2] + size / 2)) / size, np.log(sides(outer) / size)])
        return EllipseRegressor(np.linalg.solve(features.T @ features + _RIDGE * np.eye(2), features.T @ targets))

    def __call__(self, boxes: np.ndarray) -> np.ndarray:
        size, change = sides(boxes), _features(boxes) @ self.weights
        half, centre = size / 2 * np.exp(change[:, 2:]), boxes[:, :2] + size * (0.5 + change[:, :2])
        return np.column_stack([half[:, 1], half[:, 0], np.full(len(boxes), np.pi / 2), centre])


def _features(boxes: np.ndarray) -> np.ndarray:
    width, height = sides(boxes).T
    return np.column_stack([np.ones(len(boxes)), np.log(height / width)])
