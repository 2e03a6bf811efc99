import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trtface import Detections
from trtface.media import tracking
from trtface.media.smoothing import Smoother
from trtface.media.tracking import MOST_MISSED_FRAMES, PATIENCE, HidingTracker, Tracker

RATES = [5, 10, 30]


def boxes(*centres, size=40, score=1.0):
    corners = np.tile(np.reshape(centres, (-1, 2)), 2) + np.array([-1, -1, 1, 1]) * size / 2
    return Detections(corners, np.full(len(corners), score))


@given(st.integers(0, 999), st.integers(40, 280), st.sampled_from(RATES))
def test_two_faces_keep_their_ids_through_a_crossing(seed, speed, rate):
    rng, tracker = np.random.default_rng(seed), Tracker()
    for now in np.arange(0, 400 / speed, 1 / rate):
        offset = speed * now - 200
        both = boxes(*rng.normal([(300 + offset, 100), (300 - offset, 104)], 0.5))
        hidden = abs(offset) < 12  # one is behind the other
        ids = tracker(both[:1] if hidden else both, now).ids
    assert ids.tolist() == [0, 1]


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(("gap", "last"), [(PATIENCE - 0.3, 0), (PATIENCE + 0.3, 1)])
def test_an_id_outlives_a_short_miss_but_not_a_long_one(rate, gap, last):
    tracker, ended = Tracker(), []
    for now in np.arange(0, gap + 2, 1 / rate):
        ids = tracker(boxes() if 1 < now < 1 + gap else boxes((60 * now, 50)), now).ids
        ended += tracker.ended
    assert (ids.tolist(), ended) == ([last], [0] * last)


def test_hiding_counts_its_misses_in_frames():
    for gap, last in ((MOST_MISSED_FRAMES, 0), (MOST_MISSED_FRAMES + 1, 1)):
        tracker = HidingTracker()
        seen = [True] * 5 + [False] * gap + [True]
        ids = [tracker(boxes(*[(8 * index, 50)] * shown)).ids for index, shown in enumerate(seen)]
        assert ids[-1].tolist() == [last]


def test_dropped_frames_count_as_time():
    tracker = Tracker()
    assert [tracker(boxes((10 * index, 50)), index / 30).ids.item() for index in (0, 1, 2, 3, 12, 30)] == [0] * 6


def test_a_weak_box_continues_a_track_but_starts_none():
    tracker, weak = Tracker(threshold=0.5), boxes((50, 50), (300, 50), score=0.3)
    assert tracker(boxes((50, 50)), 0).ids.tolist() == [0]
    assert sum(len(tracker(weak, now)) for now in np.arange(0.2, 2 * PATIENCE, 0.2)) == 0
    assert tracker(boxes((50, 50), (300, 50)), 2 * PATIENCE).ids.tolist() == [0, 1]


@given(st.lists(st.lists(st.tuples(st.floats(0, 200), st.floats(0, 200)), max_size=6), max_size=8))
def test_no_id_is_given_twice_in_a_frame(frames):
    tracker = Tracker()
    for index, centres in enumerate(frames):
        assert len(set(tracker(boxes(*centres), index / 10).ids.tolist())) == len(centres)


def test_a_crowd_keeps_its_ids_and_is_not_compared_all_with_all(monkeypatch):
    compared, near = [], tracking._Grid.near
    monkeypatch.setattr(tracking._Grid, "near", lambda *args: compared.append(found := near(*args)) or found)
    places, rng, tracker = 50 * np.indices((25, 20)).reshape(2, -1).T, np.random.default_rng(0), Tracker()
    tracker(boxes(*places), 0)
    for index in range(1, 6):
        order = rng.permutation(500)
        assert tracker(boxes(*rng.normal(places + 2 * index, 1)[order]), index / 30).ids.tolist() == order.tolist()
    assert 0 < max(map(len, compared)) < 50


def smoothed(centres, rate=30):
    tracker, smoother = Tracker(), Smoother()
    faces = [smoother(tracker(boxes(at), i / rate), i / rate, (2000, 2000)) for i, at in enumerate(centres)]
    return np.array([each.boxes[0, :2] + 20 for each in faces])


@pytest.mark.parametrize("speed", [0, 1, 8])
def test_smoothing_lessens_jitter_and_does_not_lag(speed):
    truth = 100 + speed * np.arange(150)[:, None] * np.array([1, 0])
    found = np.random.default_rng(0).normal(truth, 1)
    error = (smoothed(found) - truth)[20:]
    assert error.std() < 0.7
    assert abs(error.mean(axis=0)).max() < 0.3


def test_smoothing_follows_a_sudden_move_at_once():
    found = np.array([(100, 100)] * 10 + [(125, 100)] * 10)
    assert abs(smoothed(found) - found).max() <= 0.06 * 40
