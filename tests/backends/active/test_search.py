"""Both searches, through the Detector. Budgets are tested on a clock that the test moves."""

import itertools
import time

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.media.clips import write_clip
from tests.support import GROUP, GROUP_FACES, NO_FACE, PORTRAIT, PORTRAIT_FACE, assert_finds
from tools.active.watching import draw_default_search
from tools.gpu_check.frames import LAYOUTS
from trtface import Detections, Detector, TrtfaceError
from trtface.backends.active.answers import Answers
from trtface.backends.active.choosing import DENSE
from trtface.backends.active.close_ups import lay_out
from trtface.backends.active.costs import Pace, pass_work
from trtface.backends.active.posterior import Posterior
from trtface.backends.cpu import CpuBackend
from trtface.constants import BUNDLED_ANSWERS
from trtface.geometry.boxes import iou
from trtface.pixels import Pixels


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
        found = [faces for _, faces in active.stream(itertools.repeat(crowd, 80))]
    assert (found[0].complete, any(faces.complete for faces in found)) == (False, True)
    assert len(found[0]) < 40 < found_of(detector(crowd).boxes, found[39])


def test_what_real_frames_add_to_one_step_is_added_to_the_others_and_not_multiplied():
    pace = Pace()
    pace.start("small", 1, 0.001)
    pace.start("large", 8, 0.008)
    for _ in range(40):
        pace.learn("small", 1, 0.003)
    assert pace.seconds("small", 1) == pytest.approx(0.003, rel=0.01)
    assert pace.seconds("large", 8) == pytest.approx(0.010, rel=0.05)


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


@pytest.fixture
def questions(network, monkeypatch):
    asked = []
    monkeypatch.setattr(network._backend.search, "watcher", lambda question, _: asked.append(question))
    return asked


def test_a_still_scene_costs_almost_nothing_and_is_still_swept(network, questions):
    work = [sum(each.work for each in questions) for _ in network.stream(itertools.repeat(visit(0)[0], 400))]
    assert 0 < work[-1] - work[0] < 400 * pass_work((640, 480)) / 30


@pytest.mark.parametrize("last", range(5, 9))
def test_a_small_face_that_leaves_a_still_scene_is_gone_at_once(network, last):
    empty = np.full((540, 960, 3), 90, np.uint8)
    scene = empty.copy()
    scene[200:280, 400:480] = cv2.resize(cv2.imread(str(PORTRAIT))[20:220, 125:325], (80, 80))
    counts = [len(faces) for _, faces in network.stream(iter([scene] * last + [empty] * 3))]
    assert counts[3:] == [1] * (last - 3) + [0] * 3


def test_a_crowd_gets_the_dense_pass(network, detector, questions):
    image = np.tile(cv2.resize(cv2.imread(str(GROUP))[100:280], (640, 112), interpolation=cv2.INTER_AREA), (8, 2, 1))
    faces = network(image)
    assert [question.canvas for question in questions][1:] == [DENSE]
    assert len(faces) > 200
    np.testing.assert_allclose(faces.boxes, detector(image).boxes, atol=0.01)


def test_under_a_budget_a_face_that_has_left_is_not_reported(model, slow_clock):
    frames = [visit(30)[0]] * 20 + [visit(0)[0]] * 5
    with Detector(model, backend="active", budget_ms=1) as active:
        assert [len(faces) for _, faces in active.stream(iter(frames))][19:] == [1, 0, 0, 0, 0, 0]


def test_faces_that_there_is_no_time_to_follow_are_withheld_once_they_have_left(model, slow_clock):
    group = cv2.imread(str(GROUP))[60:348, :512]
    with Detector(model, backend="active", budget_ms=0.01) as active:
        counts = [len(faces) for _, faces in active.stream([group] * 40 + [group * 0 + 200] * 2)]
    assert counts[39] > 5
    assert counts[40:] == [0, 0]


@given(st.lists(st.tuples(st.floats(0, 630), st.floats(0, 470), st.floats(5, 400)), min_size=1, max_size=30))
def test_close_ups_hold_their_faces_and_do_not_overlap(network, faces):
    poses, image = network._backend.search.chooser((640, 480)).poses, np.zeros((480, 640, 3), np.uint8)
    places, sides = np.array(faces)[:, :2], np.array(faces)[:, 2]
    boxes, used = np.hstack([places - sides[:, None] / 2, places + sides[:, None] / 2]), np.zeros((160, 256))
    views = lay_out(boxes, sides, (256, 160), poses)
    for number, view in views.items():
        (x, y), (height, width, _) = view.corner, view.pixels(image)[0].shape
        assert (np.array(view.box[:2]) <= places[number]).all()
        assert (np.array(view.box[2:]) >= places[number]).all()
        assert used[y : y + height, x : x + width].shape == (height, width)
        used[y : y + height, x : x + width] += 1
    assert used.max() == 1


@given(st.integers(1, 4000), st.integers(1, 3000), st.floats(0, 0.999), st.floats(0, 0.999), st.floats(0, 0.999))
def test_a_window_settles_the_place_that_it_was_chosen_for(network, width, height, level, down, across):
    search = network._backend.search
    chooser = search.chooser((width, height))
    posterior = Posterior(chooser.poses, search.selection, 0, False, True)
    posterior.stakes[tuple(np.multiply((level, down, across), chooser.poses.shape).astype(int))] = 1
    question = chooser.best(posterior, 0.1 / pass_work((96, 96)), chooser.canvases, False)
    posterior.update(question, Detections.empty(), np.zeros(0, np.intp))
    assert not posterior.stakes.any()


def test_a_busy_corner_starves_no_other_place(model, slow_clock):
    def frames():
        scene = np.full((540, 960, 3), 90, np.uint8)
        scene[450:530, 860:940] = cv2.resize(cv2.imread(str(PORTRAIT))[20:220, 125:325], (80, 80))
        for index in range(100):
            scene[:200, :400] = np.roll(cv2.imread(str(GROUP))[100:300, :400], 3 * index, axis=1)
            yield scene.copy()

    with Detector(model, backend="active", budget_ms=0.2) as active:
        *_, (_, faces) = active.stream(frames())
    assert found_of(0.4 * (PORTRAIT_FACE - [125, 20] * 2) + [860, 450] * 2, faces) == 1


def test_a_still_face_shakes_no_more_than_in_the_dense_pass(network, detector):
    still, rng = visit(30)[0][60:340, :320], np.random.default_rng(0)
    frames = [(still + rng.normal(0, 6, still.shape)).clip(0, 255).astype(np.uint8) for _ in range(40)]
    shakes = [
        abs(np.diff([faces.boxes[0] for _, faces in each.stream(iter(frames))], axis=0)).mean()
        for each in (network, detector)
    ]
    assert shakes[0] <= shakes[1]


@pytest.mark.parametrize("budget", [None, 3])
def test_zones_are_a_prior(model, detector, slow_clock, crowd, budget):
    expected, views = detector(crowd[560:940, 1160:1840]).shifted(1160, 560), []
    with Detector(model, backend="active", budget_ms=budget, zones=[[(1200, 600), (1800, 900)]]) as active:
        active._backend.search.watcher = lambda question, _: views.extend(question.views)
        began, faces = slow_clock[0], active(crowd)
    assert found_of(expected.boxes, faces) >= 0.85 * len(expected) > 20
    assert all(view.box[2] > 1200 and view.box[3] > 600 for view in views)
    assert slow_clock[0] - began < 0.5 * 1920 * 1080 / 1e8


def test_a_video_learns_where_faces_come(network):
    video = network.start_video()
    for index in ([0] * 3 + [30] * 9) * 4:
        network.detect_frames([Pixels.of(visit(index)[0])], [video])
    video.posterior.unseen[:] = 0
    video._habits.pass_frames(video.posterior, None, 1)
    poses, expected = video.posterior.poses, video.posterior.unseen.sum(axis=0)
    assert expected.ravel()[poses.cells_of(visit(30)[1])] > 5 * expected[-1, -1] > 0


def test_a_networks_answers_are_fitted_to_unlabelled_photos(cli, tmp_path):
    output = tmp_path / "mine.safetensors"
    assert cli("fit-search", GROUP, "--model", "slim", "-o", output).status == 0
    fitted = Answers.load(output)
    assert fitted.noticed[0] < 0.3 < 0.9 < fitted.noticed[-1]
    assert not np.array_equal(fitted.offset, Answers.load(BUNDLED_ANSWERS).offset)
    with Detector(search_model=output) as own:
        assert own.backend == "active"
        assert_finds(own(PORTRAIT), PORTRAIT_FACE)
    assert "fitted for a network" in cli("detect", PORTRAIT, "--search-model", output, "--oracle", "cascade").err
    assert "finds 1 faces" in cli("fit-search", PORTRAIT, "--model", "slim", "-o", output).err
    output.write_bytes(output.read_bytes()[:-9])
    assert "damaged" in cli("detect", PORTRAIT, "--search-model", output).err


def test_the_pictures_of_a_video(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [visit(index)[0] for index in range(19, 27)])
    questions = draw_default_search(clip, tmp_path / "a.png")
    assert cv2.imread(str(tmp_path / "a.png")).shape[1] == 256 * min(questions, 5) > 256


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
