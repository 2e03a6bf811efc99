import json
import math
import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.media.clips import frames_of, walking_face
from tests.support import GROUP, PORTRAIT, PORTRAIT_FACE, assert_finds
from trtface import Detections, Detector, TrtfaceError
from trtface.contract import FaceSizes
from trtface.geometry.boxes import centres
from trtface.geometry.planner import Canvases, Coverage, plan_passes
from trtface.geometry.zones import Zones

PADDED = Canvases(FaceSizes(), multiple=32)
fractions = st.floats(0, 1)
pairs = st.tuples(fractions, fractions).map(np.array)


def test_a_face_counts_where_its_centre_is():
    corner = [(0, 0), (100, 0), (100, 40), (40, 40), (40, 100), (0, 100)]
    places = np.array([(20, 90), (70, 70), (100, 20), (101, 20), (220, 220)], np.float32)
    faces = Detections(np.hstack([places - 30, places + 30]), np.arange(5))
    assert Zones([corner, [(200, 200), (250, 250)]]).keep(faces).scores.tolist() == [0, 2, 4]


@given(st.tuples(st.integers(64, 5000), st.integers(64, 5000)), fractions, pairs, pairs, pairs, pairs)
def test_every_face_in_a_zone_is_shown_whole_to_a_pass_that_reports_it(size, growth, place, before, after, other):
    side = min(size) ** growth
    centre = side / 2 + place * (np.array(size) - side)
    zones = (*(centre - 1 - 400 * before), *(centre + 1 + 400 * after)), (*(other * size - 20), *(other * size + 20))
    face, reported = np.array([[*(centre - side / 2), *(centre + side / 2)]]), 0
    for each in plan_passes(size, Coverage(zones=zones), PADDED):
        seen = face * np.tile(np.divide(each.scaled, size), 2) - each.origin * 2
        whole = (seen >= -1e-6).all() and (seen[0, 2:] <= np.add(each.canvas, 1e-6)).all()
        if whole and (seen[0, 2:] - seen[0, :2]).min() <= 513:
            reported += len(each.place(Detections(seen, np.ones(1)), size))
    assert reported


def test_a_small_zone_saves_most_of_the_work():
    zoned, whole = (
        sum(math.prod(each.canvas) for each in plan_passes((1920, 1080), Coverage(zones=zones), PADDED))
        for zones in (((800, 300, 1200, 700),), ())
    )
    assert zoned < whole / 4


@pytest.mark.parametrize("backend", ["cpu", "tensorrt"])
def test_a_zone_gives_the_faces_that_the_whole_picture_has_there(backend, model, detector, request):
    if backend == "tensorrt":
        request.getfixturevalue("jetson")()
    zones, everyone = [[(300, 0), (560, 1000)]], detector(GROUP)
    expected = Zones(zones).keep(everyone)
    assert 3 < len(expected) < len(everyone)
    with Detector(model, backend=backend, precision="fp32", zones=zones) as zoned:
        assert_finds(zoned(GROUP), expected.boxes)


def test_a_face_larger_than_its_zone_is_found_and_zones_survive_pickling():
    centre = 2 * centres(PORTRAIT_FACE)[0]
    with Detector(backend="cpu", zones=[[centre - 30, centre + 30]]) as first:
        pickled = pickle.dumps(first)
    with pickle.loads(pickled) as zoned:
        large = cv2.resize(cv2.imread(str(PORTRAIT)), None, fx=2, fy=2)
        assert_finds(zoned(large), 2 * PORTRAIT_FACE)
        assert len(zoned(np.roll(large, 100, axis=1))) == 0


@pytest.mark.parametrize(
    "zones", [[], "0,0,9,9", [(0, 0), (9, 9)], [[(0, 0)]], [[(0, 0), (9,)]], [[("0", "0"), ("9", "9")]], [None]]
)
def test_malformed_zones_from_python(zones):
    with pytest.raises(TrtfaceError, match=r"list of \d to"):
        Detector(zones=zones)


@pytest.mark.parametrize(
    ("zone", "status", "words"),
    [
        ("1,2,3", 2, "x1,y1,x2,y2"),
        ("10;10;90;90", 2, "x1,y1,x2,y2"),
        ("300,200,100,100", 2, "not a width and a height"),
        ("0.1,0.1,0.9,0.9", 2, "not as fractions"),
        ("0,0,90,90,90,0,0,90", 2, "cross each other"),
        ("0,0,nan,90", 2, "lies in no picture"),
        ("0,0,10,10,20,20", 2, "no more than one pixel"),
        ("600,0,700,100", 1, "512x512"),
        ("0, 0, 700, 300", 0, "Part of zone 1 lies outside"),
    ],
)
def test_a_bad_zone_is_explained(cli, zone, status, words):
    result = cli("detect", PORTRAIT, "--zone", zone)
    assert (result.status, words in result.err) == (status, True), result.err


def test_a_walker_is_reported_only_inside_and_the_zone_is_outlined(cli, clip, tmp_path):
    edge = round(centres(walking_face(6))[0, 0])
    result = cli("detect", clip, "--zone", f"{edge},10,300,230", "--json", "-o", tmp_path / "a.mp4")
    counts = [len(json.loads(line)["faces"]) for line in result.out.splitlines()]
    assert (counts[:4], counts[9:]) == ([0] * 4, [1] * 3)
    blue, _, red = frames_of(tmp_path / "a.mp4")[0][20:220, 300].mean(axis=0)
    assert blue > red + 30


@pytest.mark.parametrize("suffix", [".png", ".mp4"])
def test_a_face_outside_the_zone_is_hidden_all_the_same(cli, clip, detector, tmp_path, suffix):
    source, hidden = PORTRAIT if suffix == ".png" else clip, tmp_path / f"hidden{suffix}"
    result = cli("detect", source, "--zone", "260,200,320,240", "--json", "--blur", "-o", hidden)
    assert {len(json.loads(line)["faces"]) for line in result.out.splitlines()} == {0}
    assert {len(faces) for _, faces in detector.stream(source)} == {1}
    assert {len(faces) for _, faces in detector.stream(hidden)} == {0}
