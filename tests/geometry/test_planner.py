import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trtface import Detections
from trtface.contract import FaceSizes
from trtface.geometry.passes import Pass, resize
from trtface.geometry.planner import LARGEST_CANVAS, Canvases, Coverage, plan_passes

PADDED = Canvases(FaceSizes(), multiple=32)
sizes = st.tuples(st.integers(1, 9000), st.integers(1, 9000))
fractions = st.floats(0, 1)


def test_a_vga_frame_is_one_untouched_pass():
    assert plan_passes((640, 480), Coverage(), PADDED) == (Pass((640, 480), (640, 480)),)


@given(sizes, fractions, fractions, fractions)
def test_every_face_is_shown_whole_to_a_pass_that_reports_it(size, growth, across, down):
    side = min(size) ** growth
    corner = np.array([across, down]) * (np.array(size) - side)
    face = np.array([[*corner, *(corner + side)]])
    reported = []
    for each in plan_passes(size, Coverage(), PADDED):
        assert max(each.canvas) <= LARGEST_CANVAS
        assert math.prod(each.canvas) <= 2.2e6
        seen = face * np.tile(np.divide(each.scaled, size), 2) - each.origin * 2
        whole = (seen >= -1e-6).all() and (seen[0, 2:] <= np.add(each.canvas, 1e-6)).all()
        if whole and (seen[0, 2:] - seen[0, :2]).min() <= 513:
            reported += list(each.place(Detections(seen, np.ones(1)), size).boxes)
    assert reported
    np.testing.assert_allclose(reported, np.repeat(face, len(reported), axis=0), atol=0.01)


@given(sizes, st.integers(1, 3000))
def test_max_side_is_one_pass_that_never_enlarges(size, max_side):
    (only,) = plan_passes(size, Coverage(max_side), PADDED)
    assert max(only.scaled) == min(max_side, max(size))
    assert all(canvas % 32 == 0 <= canvas - side < 32 for canvas, side in zip(only.canvas, only.scaled, strict=True))


@given(sizes)
def test_an_engine_makes_one_pass_at_its_size(size):
    (only,) = plan_passes(size, Coverage(), Canvases(FaceSizes(), 32, fixed=(640, 480)))
    assert only.canvas == (640, 480)
    assert only.scaled == size or only.scaled[0] == 640 or only.scaled[1] == 480


def test_face_sizes_skip_work():
    def pixels(**wanted):
        return sum(math.prod(each.canvas) for each in plan_passes((4000, 3000), Coverage(**wanted), PADDED))

    assert pixels(min_face=240) < pixels() / 50
    assert pixels(max_face=100) < pixels()


def test_the_papers_scales():
    passes = plan_passes((1024, 768), Coverage(multi_scale=True), Canvases(FaceSizes()))
    assert [each.scaled[0] / 1024 for each in passes] == pytest.approx([1, 1, 0.5, 2, 2.175], abs=1e-3)
    assert [each.mirrored for each in passes] == [False, True, False, False, False]
    assert (passes[2].longer_side_over, passes[3].shorter_side_under) == (15, 200)


def test_a_mirrored_pass_puts_boxes_back():
    image, mirrored = np.zeros((40, 50, 3), np.uint8), Pass((50, 40), (64, 64), mirrored=True)
    image[10:20, 5:15] = 255
    assert mirrored.render(image)[10:20, 35:45].all()
    assert mirrored.place(Detections(np.float32([[35, 10, 45, 20]]), np.ones(1)), (50, 40)).boxes.tolist() == [
        [5, 10, 15, 20]
    ]


def test_shrinking_does_not_alias():
    stripes = np.tile(np.uint8([0, 0, 0, 255]), (900, 400))
    assert abs(resize(stripes, (200, 112)).astype(int) - 64).max() <= 1
