import numpy as np
import pytest

from tests.support import NO_FACE
from trtface import Detections
from trtface.measure.ellipses import EllipseRegressor, extents
from trtface.measure.fddb import FoldPhoto, cross_fitted_ellipses, roc

UPRIGHT = np.pi / 2


def photo(ellipses, fold="01"):
    ellipses = np.array(ellipses, float)
    return FoldPhoto("a", NO_FACE, fold, ellipses)


def test_roc_by_hand():
    labelled = photo([[80, 50, UPRIGHT, 100, 100], [80, 50, UPRIGHT, 400, 200]])
    # A box around the first face, a miss, then a box that covers the second's left half.
    boxes = np.float32([[50, 20, 150, 180], [500, 0, 540, 40], [350, 120, 400, 280]])
    curve = roc([labelled], [Detections(boxes, np.float32([0.9, 0.8, 0.7]))], [boxes])
    quarter = np.pi / 4
    half = quarter / (1 + quarter)
    assert curve.false_positives.tolist() == [0, 0, 1, 2]
    assert curve.discrete.tolist() == [0, 0.5, 0.5, 0.5]
    assert curve.continuous * 2 == pytest.approx([0, quarter, quarter, quarter + half], abs=0.02)


def test_a_repeat_is_a_false_positive_but_the_better_fit_counts():
    labelled = photo([[80, 50, UPRIGHT, 100, 100]])
    shapes = np.array([[80, 50, UPRIGHT, 110, 100], [80, 50, UPRIGHT, 100, 100]])
    curve = roc([labelled], [Detections(extents(shapes), np.float32([0.9, 0.8]))], [shapes])
    assert curve.at(0)[1] < 0.85
    assert (curve.at(1), curve.false_positives[-1]) == ((1, 1), 1)


def test_the_regressor_learns_a_habit_and_never_sees_its_own_fold():
    corners = np.random.default_rng(0).uniform(0, 900, (60, 2))
    boxes = np.hstack([corners, corners + np.array([40, 50])])
    taller = np.column_stack([np.tile([32, 21, UPRIGHT], (60, 1)), corners + np.array([20, 20])])
    np.testing.assert_allclose(EllipseRegressor.fit(boxes, taller)(boxes), taller, atol=0.1)

    found = [Detections(boxes, np.ones(60)), Detections(boxes[:0], np.ones(0))]
    own, _ = cross_fitted_ellipses([photo(taller), photo(taller, "02")], found)
    np.testing.assert_allclose(extents(own), boxes)
