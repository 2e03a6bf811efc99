from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trtface import Detections
from trtface.contract import Level
from trtface.geometry.boxes import iou, nms, vote
from trtface.geometry.postprocess import Selection, postprocess
from trtface.networks.slim import SLIM


def random_boxes(seed, count):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 200, (count, 2))
    return np.hstack([corners, corners + rng.uniform(1, 60, (count, 2))])


def test_iou_of_known_boxes():
    others = np.array([[0, 0, 10, 10], [5, 0, 15, 10], [10, 0, 20, 10], [3, 3, 3, 3]], float)
    assert iou(others[:1], others)[0] == pytest.approx([1, 1 / 3, 0, 0])


@given(st.integers(0, 999), st.integers(0, 700), st.floats(0.01, 0.99), st.integers(1, 700))
def test_nms_keeps_a_box_exactly_when_no_better_kept_box_overlaps_it(seed, count, threshold, limit):
    boxes = random_boxes(seed, count)
    kept, overlap = nms(boxes, threshold, count + 1), iou(boxes, boxes)
    for index in range(count):
        assert (index in kept) == (overlap[index, kept[kept < index]] <= threshold).all()
    assert nms(boxes, threshold, limit).tolist() == kept[:limit].tolist()


def test_voting_averages_groups_and_drops_loners():
    boxes = np.array([[0, 0, 10, 10], [50, 50, 60, 60], [4, 0, 14, 10]], np.float32)
    voted = vote(Detections(boxes, np.array([0.9, 0.8, 0.3], np.float32)), 0.3)
    assert voted.boxes[0] == pytest.approx([1, 0, 11, 10])
    assert voted.scores == pytest.approx([0.9])


def test_decoding_by_hand():
    """The third anchor of the cell at row 1, column 2 is at row 3, column 4 of the stride-4 grid."""
    output = np.zeros((4, 8, 2, 3), np.float32)
    output[:, 7] = -9
    output[2, :, 1, 2] = [1, -2, 0, 5 * np.log(2), 0.5, 1, -3, 1 + np.log(3)]
    points = np.zeros((10, 2, 3), np.float32)
    points[:, 1, 2] = np.arange(10)
    contract = replace(SLIM.contract, levels=(Level(4, 16, 3, 2),))
    faces = postprocess([np.concatenate([output.reshape(32, 2, 3), points])], contract, Selection(0.5, 0.3))
    x, y = 18 + 1.6, 14 - 3.2
    assert faces.boxes[0] == pytest.approx([x - 8, y - 16, x + 8, y + 16], abs=1e-4)
    assert faces.scores == pytest.approx([0.75])
    np.testing.assert_allclose(faces.landmarks[0], (20, 12) + 1.6 * np.arange(10).reshape(5, 2), atol=1e-4)
