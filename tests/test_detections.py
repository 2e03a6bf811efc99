import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trtface import Detections

TEMPLATE = np.float32([[0.3, 0.4], [0.7, 0.4], [0.5, 0.6], [0.35, 0.8], [0.65, 0.8]])


@st.composite
def results(draw):
    count, rng = draw(st.integers(0, 5)), np.random.default_rng(draw(st.integers(0, 99)))
    corner, size = rng.uniform(1, 100, (2, count, 2)).astype(np.float32)
    points = corner[:, None] + TEMPLATE * size[:, None]
    return Detections(np.hstack([corner, corner + size]), rng.random(count, np.float32), np.arange(count), True, points)


def assert_points_sit_on_the_template(faces):
    corner, size = faces.boxes[:, None, :2], faces.boxes[:, None, 2:] - faces.boxes[:, None, :2]
    assert (size > 0).all()
    np.testing.assert_allclose(faces.landmarks, corner + TEMPLATE * size, atol=1e-2)


@given(results(), st.floats(0.1, 5), st.floats(-50, 50))
def test_landmarks_follow_their_boxes_and_keep_their_order_in_a_mirror(faces, scale, shift):
    assert_points_sit_on_the_template(faces.scaled(scale, 2).shifted(shift, 3).mirrored(640))
    np.testing.assert_allclose(faces.mirrored(640).mirrored(640).boxes, faces.boxes, atol=1e-3)


@given(st.lists(results(), min_size=1, max_size=3))
def test_joining_and_sorting_keep_each_faces_fields_together(parts):
    faces = Detections.concatenate(parts).best_first()
    assert len(faces) == len(faces.ids) == sum(map(len, parts))
    assert (np.diff(faces.scores) <= 0).all()
    assert_points_sit_on_the_template(faces)
