"""Events and best shots."""

import csv
import gc
import json
import time
import weakref
from datetime import datetime

import cv2
import numpy as np
import pytest

import trtface
from tests.media.clips import Replay, walking
from tests.support import PORTRAIT, PORTRAIT_FACE, PORTRAIT_POINTS
from tools.gpu_check.frames import to_nv12
from trtface import Detections, TrtfaceError
from trtface.media.events import Subscription, Visits
from trtface.media.follower import Follower
from trtface.media.frame import Frame, Origin
from trtface.media.outputs.tables import json_line
from trtface.media.tracking import LONGEST_GAP
from trtface.pixels import Pixels

PHOTO = cv2.imread(str(PORTRAIT))
EMPTY_ROOM = np.zeros((240, 320, 3), np.uint8)


def sighting(scale=1.0, blur=0, turn=0, score=0.8):
    image = cv2.resize(cv2.GaussianBlur(PHOTO, (0, 0), blur) if blur else PHOTO, None, fx=scale, fy=scale)
    points = PORTRAIT_POINTS + np.outer([0, 0, 1, 0, 0], (turn, 0))
    return image, Detections(PORTRAIT_FACE * scale, np.array([score]), np.array([7]), landmarks=points[None] * scale)


def best_shot(sightings, align=False):
    events = []
    visits = Visits(origin := Origin(), Subscription(events.append, align=align))
    for index, (image, faces) in enumerate(sightings):
        visits.add(Frame(Pixels.of(image), origin, index, index / 10, wall_time=0), faces)
    visits.end_all()
    return events[-1].best_shot


@pytest.mark.parametrize("flaw", [{"scale": 0.6}, {"blur": 2}, {"turn": 20}, {"score": 0.5}], ids=str)
def test_the_best_shot_is_the_largest_sharpest_most_frontal_and_surest(flaw):
    image, faces = sighting(**flaw)
    worse = image - image // 10, faces  # darker, so that the shot tells which it was
    np.testing.assert_array_equal(best_shot([worse, sighting(), worse]), best_shot([sighting()]))
    assert not np.array_equal(best_shot([worse]), best_shot([sighting()]))


def test_an_aligned_shot_is_the_aligned_crop_from_any_layout():
    image, faces = sighting()
    for given in (image, to_nv12(image)):
        difference = best_shot([(given, faces)], align=True).astype(int) - trtface.align(given, faces)[0]
        assert abs(difference).mean() < 0.5


def test_a_track_keeps_one_small_picture_and_no_frame(detector):
    assert max(best_shot([sighting(scale=5)]).shape) == 512
    events, images = [], []
    for frame, _ in detector.stream(Replay(walking()), on_event=events.append):
        images.append(weakref.ref(frame.image))
    gc.collect()
    assert sum(each() is not None for each in images) <= 1
    assert events[-1].best_shot.base is None


def test_a_visit_ends_while_the_camera_runs_and_the_next_ends_at_a_stop(detector):
    events, visit = [], walking(5)
    results = detector.stream(Replay(visit + [EMPTY_ROOM] * 25 + visit * 9), on_event=events.append)
    next(frame for frame, _ in results if frame.index == 32)
    assert [(event.kind, event.id) for event in events] == [("begin", 0), ("end", 0), ("begin", 1)]
    results.close()
    ends = [(event.id, event.source, round(event.duration, 3), event.sightings) for event in events[1::2]]
    assert ends == [(0, "camera", 0.4, 5), (1, "camera", 0.2, 3)]
    assert [len(detector(event.best_shot)) for event in events[1::2]] == [1, 1]


def test_a_camera_that_falls_silent_ends_its_visits(monkeypatch):
    events, (image, faces) = [], sighting()
    follower = Follower(0.5, None, Visits(Origin(), Subscription(events.append)), hiding=False)
    follower(Frame(Pixels.of(image), Origin(), captured=100, wall_time=0), faces)
    for now, kinds in ((101, ["begin"]), (101 + LONGEST_GAP, ["begin", "end"])):
        monkeypatch.setattr(time, "monotonic", lambda now=now: now)
        follower.wait()
        assert [event.kind for event in events] == kinds


def test_events_on_stdout_name_their_shots(cli, clip, detector, tmp_path):
    result = cli("detect", clip, "--events", "--best-shots", tmp_path / "shots")
    begin, end = map(json.loads, result.out.splitlines())
    assert (begin["event"], begin["best_shot"], end["event"], end["id"]) == ("begin", None, "end", 0)
    assert (end["source"], end["duration"]) == (str(clip), 0.44)
    assert datetime.fromisoformat(end["wall_time"]).tzinfo
    assert list(map(str, (tmp_path / "shots").iterdir())) == [end["best_shot"]]
    assert len(detector(end["best_shot"])) == 1


def test_aligned_crops_and_shots(cli, clip, detector, tmp_path):
    assert cli("detect", clip, "--align", "--crops", tmp_path, "--best-shots", tmp_path).status == 0
    assert [cv2.imread(str(path)).shape for path in tmp_path.iterdir()] == [(112, 112, 3)] * 13


def test_a_live_run_tells_the_time_and_replaces_no_earlier_shot(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1.8e9)
    lines, outputs = [], {"csv": tmp_path / "a.csv", "best_shots": tmp_path / "shots"}
    for _ in range(2):
        trtface.process(Replay(walking(1)), on_frame=lambda *both: lines.append(json_line(*both)), **outputs)
    rows = [*map(json.loads, lines), *csv.DictReader(outputs["csv"].read_text().splitlines())]
    assert [row["wall_time"] for row in rows] == ["2027-01-15T08:00:00.000+00:00"] * 4
    assert len(list(outputs["best_shots"].glob("stream0-20270115T080000Z-track0*.jpg"))) == 2


def test_mistakes_show_before_any_work(cli, clip, tmp_path):
    (file := tmp_path / "file").touch()
    assert "which photos do not have" in cli("detect", PORTRAIT, "--events").err
    assert "needs one of them" in cli("detect", clip, "--align").err
    with pytest.raises(TrtfaceError, match="file"):
        trtface.process(clip, best_shots=file, on_frame=lambda *_: pytest.fail("a frame was searched"))
