import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trtface
from tests.support import PORTRAIT, PORTRAIT_FACE, PORTRAIT_POINTS
from trtface import Detections, TrtfaceError
from trtface.geometry.alignment import aligned, footprint

# `arcface_dst` in InsightFace's python-package/insightface/utils/face_align.py.
PUBLISHED = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)


def face_with(points):
    return Detections(PORTRAIT_FACE, np.ones(1), landmarks=np.float32(points)[None])


@given(st.floats(-180, 180), st.floats(0.4, 2.5), st.sampled_from([112, 224]))
def test_the_points_land_on_the_published_template(degrees, scale, size):
    points = cv2.transform(PUBLISHED[None], cv2.getRotationMatrix2D((56, 72), degrees, scale))[0] + (150, 110)
    rows, columns = np.indices((360, 420))
    spots = sum(np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (18 * scale**2)) for x, y in points)
    (crop,) = trtface.align((250 * spots).astype(np.uint8), face_with(points), size)
    assert (crop.shape, crop.dtype) == ((size, size, 3), np.uint8)
    places = np.indices((size, size))[::-1].transpose(1, 2, 0)
    for expected in PUBLISHED * size / 112:
        near = np.linalg.norm(places - expected, axis=2) < size / 9
        np.testing.assert_allclose(np.average(places[near], 0, crop[near, 0]), expected, atol=0.2)


def test_the_part_that_a_best_shot_reads_gives_the_same_crop():
    photo, (x1, y1, x2, y2) = cv2.imread(str(PORTRAIT)), map(int, footprint(PORTRAIT_POINTS))
    part = aligned(photo[y1:y2, x1:x2], PORTRAIT_POINTS - (x1, y1))
    np.testing.assert_allclose(part, aligned(photo, PORTRAIT_POINTS), atol=4)


def test_no_faces_a_face_at_the_edge_and_points_that_coincide():
    assert trtface.align(PORTRAIT, Detections.empty(landmarks=True)).shape == (0, 112, 112, 3)
    (cut,) = trtface.align(PORTRAIT, face_with(PUBLISHED - (56, 0)))
    assert (cut[:, :55].any(), cut[:, 57:].any()) == (False, True)
    assert trtface.align(PORTRAIT, face_with([(200, 100)] * 5)).any()


def test_what_cannot_be_aligned_is_named():
    with pytest.raises(TrtfaceError, match="five landmarks"):
        trtface.align(PORTRAIT, Detections(PORTRAIT_FACE, np.ones(1)))
    with pytest.raises(TrtfaceError, match="size"):
        trtface.align(PORTRAIT, face_with(PUBLISHED), 0)
