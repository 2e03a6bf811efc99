"""Both searches, through the Detector. Budgets are tested on a clock that the test moves."""

import itertools
import time

import cv2
import numpy as np
import pytest

from tests.support import GROUP, GROUP_FACES, NO_FACE, PORTRAIT, PORTRAIT_FACE, assert_finds
from tools.gpu_check.frames import LAYOUTS
from trtface import Detector, TrtfaceError
from trtface.backends.active.regions import RegionDetector
from trtface.backends.cpu import CpuBackend
from trtface.geometry.boxes import iou


@pytest.fixture(scope="module", params=["network", "cascade"])
def active(request, model):
    with Detector(model, backend="active", oracle=request.param) as detector:
        yield detector


@pytest.fixture(scope="module")
def network(model):
    with Detector(model, backend="active") as detector:
        yield detector


def found_of(expected, faces, least_iou=0.4):
    return int((iou(np.asarray(expected, np.float32), faces.boxes) >= least_iou).any(axis=1).sum())


def test_it_finds_what_the_dense_pass_finds(active, detector):
    faces = active(GROUP)
    assert (active.backend, faces.complete, faces.boxes.dtype) == ("active", True, np.float32)
    assert found_of(detector(GROUP).boxes, faces) >= GROUP_FACES - 2 >= len(faces) - 4
    assert (np.diff(faces.scores) <= 0).all()
    assert len(active(NO_FACE)) == 0


def test_every_layout_and_a_face_that_fills_a_large_photo(active):
    portrait = cv2.imread(str(PORTRAIT))
    for convert in LAYOUTS.values():
        assert_finds(active(convert(portrait))[:1], PORTRAIT_FACE, 0.5)
    large = cv2.resize(portrait[20:220, 125:325], (1600, 1600))
    assert_finds(active(large)[:1], (PORTRAIT_FACE - [125, 20, 125, 20]) * 8, 0.5)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (3000, 2), (31, 33), (300, 400)])
def test_tiny_flat_and_noisy_images(active, shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert [len(active(image)) for image in (noise, noise * 0, noise | 255)] == [0, 0, 0]


def test_photos_share_no_prior(active):
    alone = active(PORTRAIT)
    assert_finds(active([GROUP, PORTRAIT])[1], alone.boxes, 0.8)


@pytest.fixture
def slow_clock(monkeypatch):
    """Only the network takes time: a millisecond for 100,000 pixels."""
    now, find = [0.0], CpuBackend.find

    def timed(self, canvases, selection):
        now[0] += canvases[..., 0].size / 1e8
        return find(self, canvases, selection)

    monkeypatch.setattr(CpuBackend, "find", timed)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    return now


@pytest.fixture
def crowd():
    frame, group = np.full((1080, 1920, 3), 90, np.uint8), cv2.imread(str(GROUP))
    frame[:512, :1024], frame[600:900, 1200:1800] = group, cv2.resize(group, (600, 300), interpolation=cv2.INTER_AREA)
    frame[560:1072, :512] = cv2.imread(str(PORTRAIT))
    return frame


def test_a_budget_is_kept_and_more_of_it_finds_more(model, detector, slow_clock, crowd):
    expected, counts, finished = detector(crowd).boxes, [], []
    for budget in (0.6, 3, 40):
        with Detector(model, backend="active", budget_ms=budget) as active:
            began, faces = slow_clock[0], active(crowd)
        assert slow_clock[0] - began <= budget / 1e3
        counts.append(found_of(expected, faces))
        finished.append(faces.complete)
    assert 0 < counts[0] < counts[1] < counts[2] >= 0.9 * len(expected)
    assert finished == [False, False, True]


def test_auto_searches_only_where_a_whole_pass_does_not_fit(model, slow_clock, crowd):
    with Detector(model, budget_ms=6) as auto:
        assert (len(auto(crowd[560:1040, :640])), auto.backend) == (1, "cpu")
        assert (len(auto(crowd)) > 20, auto.backend) == (True, "active")


def test_a_budget_too_short_for_one_frame_is_made_up_over_a_video(model, detector, slow_clock, crowd):
    with Detector(model, backend="active", budget_ms=1.5) as active:
        found = [faces for _, faces in active.stream(itertools.repeat(crowd, 40))]
    assert (found[0].complete, found[-1].complete) == (False, True)
    assert len(found[0]) < 40 < found_of(detector(crowd).boxes, found[-1])


def test_the_cascade_stops_at_its_deadline(model, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks) * 1e-4)
    faces = Detector(model, backend="active", oracle="cascade", budget_ms=3)(GROUP)
    assert not faces.complete
    assert len(faces) < GROUP_FACES


@pytest.mark.parametrize("keywords", [{"backend": "cpu", "budget_ms": 5}, {"backend": "active", "multi_scale": True}])
def test_what_a_backend_cannot_do_is_refused(model, keywords):
    with pytest.raises(TrtfaceError, match=list(keywords)[1]):
        Detector(model, **keywords)


def visit(index):
    """A still scene with noise and drifting light. A face walks in at frame 21, and is gone at 50."""
    frame = cv2.resize(cv2.imread(str(NO_FACE))[:, -150:], (640, 480))  # the cup scores near the threshold
    left = 5 * (index - 21)
    if present := 21 <= index < 50:
        frame[100:300, left : left + 200] = cv2.imread(str(PORTRAIT))[20:220, 125:325]
    noisy = frame * (1 - index / 700) + np.random.default_rng(index).normal(0, 3, (480, 640, 1))
    return noisy.clip(0, 255).astype(np.uint8), (PORTRAIT_FACE + np.array([left - 125, 80] * 2))[: int(present)]


def test_in_a_video_a_face_is_found_soon_followed_and_let_go(active):
    frames, truths = zip(*map(visit, range(58)), strict=True)
    found = [faces for _, faces in active.stream(iter(frames))]
    hits = [found_of(truth, faces) for truth, faces in zip(truths, found, strict=True)]
    assert hits[25:50] == [1] * 25
    assert not any(map(len, found[:21] + found[53:]))
    assert len({int(faces.ids[0]) for faces in found[25:50]}) == 1


def test_a_still_scene_costs_almost_nothing_and_is_still_swept(network, monkeypatch):
    looks, show = [], RegionDetector.detect
    monkeypatch.setattr(
        RegionDetector,
        "detect",
        lambda self, image, views, *rest: looks.append(views[0]) or show(self, image, views, *rest),
    )
    still, counts = visit(0)[0], []
    for _ in network.stream(itertools.repeat(still, 100)):
        counts.append(len(looks))
    assert counts[0] == counts[60] < counts[70] == counts[99]
    assert any(view[:2] == (0, 0) and view[2] >= 640 and view[3] >= 480 for view in looks[counts[60] :])


def test_a_video_may_change_its_size(network):
    portrait = cv2.imread(str(PORTRAIT))
    assert [len(faces) for _, faces in network.stream([portrait, portrait[:300, :400], portrait])] == [1, 1, 1]


def test_without_a_budget_the_clock_changes_nothing(model, crowd, monkeypatch):
    found = []
    for seed in range(2):
        ticks = itertools.accumulate(np.random.default_rng(seed).exponential(1e-2, 100_000))
        monkeypatch.setattr(time, "perf_counter", ticks.__next__)
        found.append(Detector(model, backend="active")(crowd))
    assert len(found[0]) > 40
    np.testing.assert_array_equal(found[0].boxes, found[1].boxes)


@pytest.mark.parametrize("oracle", ["network", "cascade"])
def test_the_users_nms_iou_holds_in_photos_and_video(model, oracle):
    frames = [np.roll(cv2.imread(str(GROUP))[:, :512], 3 * index, axis=1) for index in range(4)]
    overlaps = {}
    for nms_iou in (0, 0.95):
        with Detector(model, backend="active", oracle=oracle, nms_iou=nms_iou) as active:
            found = [active(frames[0]), list(active.stream(frames))[-1][1]]
        assert all(len(faces) > 8 for faces in found)
        overlaps[nms_iou] = [np.triu(iou(faces.boxes, faces.boxes), 1).max() for faces in found]
    assert overlaps[0] == [0, 0]
    if oracle == "network":  # the cascade never reports a face twice
        assert min(overlaps[0.95]) > 0.5
