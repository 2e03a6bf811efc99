import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trtface import Detections
from trtface.media.tracking import MOST_MISSED_FRAMES, Tracker


def boxes(*centres, size=40):
    corners = np.tile(np.reshape(centres, (-1, 2)), 2) + np.array([-1, -1, 1, 1]) * size / 2
    return Detections(corners, np.ones(len(corners)))


@given(st.integers(0, 999), st.integers(2, 12))
def test_two_faces_keep_their_ids_through_a_crossing(seed, speed):
    rng, tracker = np.random.default_rng(seed), Tracker()
    for index, offset in enumerate(range(-200, 200, speed)):
        both = boxes(*rng.normal([(300 + offset, 100), (300 - offset, 104)], 0.5))
        hidden = abs(offset) < 12  # one is behind the other
        ids = tracker(both[:1] if hidden else both, index).ids
    assert ids.tolist() == [0, 1]


def test_an_id_outlives_a_short_miss_but_not_a_long_one():
    for gap, last in ((MOST_MISSED_FRAMES, 0), (MOST_MISSED_FRAMES + 1, 1)):
        tracker = Tracker()
        seen = [True] * 5 + [False] * gap + [True]
        ids = [tracker(boxes(*[(8 * index, 50)] * shown), index).ids for index, shown in enumerate(seen)]
        assert ids[-1].tolist() == [last]


def test_dropped_frames_count_as_time():
    tracker = Tracker()
    assert [tracker(boxes((10 * index, 50)), index).ids.item() for index in (0, 1, 2, 3, 12, 30)] == [0] * 6


@given(st.lists(st.lists(st.tuples(st.floats(0, 200), st.floats(0, 200)), max_size=6), max_size=8))
def test_no_id_is_given_twice_in_a_frame(frames):
    tracker = Tracker()
    for index, centres in enumerate(frames):
        assert len(set(tracker(boxes(*centres), index).ids.tolist())) == len(centres)
