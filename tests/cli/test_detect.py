import csv
import json
import math
import os
import pkgutil
import shutil
import sys
from pathlib import Path

import cv2
import pytest

import trtface
from tests.support import GROUP, GROUP_FACES, NO_FACE, PORTRAIT


def test_json_is_one_line_an_image_and_all_else_goes_to_stderr(cli):
    result = cli("detect", GROUP, NO_FACE, "--json")
    group, empty = map(json.loads, result.out.splitlines())
    assert empty == {"source": str(NO_FACE), "frame": 0, "width": 600, "height": 400, "faces": []}
    assert len(group["faces"]) == GROUP_FACES
    assert list(group["faces"][0])[:2] == ["box", "score"]
    assert result.status == 0
    assert "cpu backend" in result.err


def test_an_explicit_gpu_is_not_replaced(cli):
    result = cli("detect", GROUP, "--backend", "tensorrt")
    assert (result.status, result.out) == (1, "")
    assert "pycuda" in result.err


def test_a_bad_file_is_named_and_the_rest_finish(cli, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/bad.jpg").write_text("oops")
    shutil.copy(PORTRAIT, tmp_path / "in/deep/good.JPG")
    result = cli("detect", tmp_path / "in", "-o", tmp_path / "out")
    assert result.status == 1
    assert "bad.jpg" in result.err
    assert result.out.endswith("good.JPG: 1 face\n")
    (drawn,) = (tmp_path / "out").rglob("*.*")
    assert cv2.absdiff(cv2.imread(str(drawn)), cv2.imread(str(PORTRAIT)))[50:190, 170:280].max() > 80


def test_no_output_replaces_an_input_or_another_output(cli, tmp_path):
    copy = shutil.copy(PORTRAIT, tmp_path)
    for arguments in (
        (copy, "-o", copy),
        (copy, "-o", tmp_path),
        (copy, PORTRAIT, "-o", tmp_path / "out"),
        (copy, GROUP, "-o", tmp_path / "out.jpg"),
    ):
        assert cli("detect", *arguments).status == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [PORTRAIT.read_bytes()]


@pytest.mark.parametrize("arguments", [(), ("detect",), ("detect", "a", "--threshold", "50"), ("build-engine",)])
def test_wrong_usage_exits_2(cli, arguments):
    assert cli(*arguments).status == 2


def test_a_folder_of_photos_and_videos_to_every_output(cli, tmp_path, clip, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "=in/deep").mkdir(parents=True)
    for name in ("a.jpg", "a.jpeg", "deep/a.jpg"):
        shutil.copy(PORTRAIT, tmp_path / "=in" / name)
    shutil.copy(clip, tmp_path / "=in/a.mp4")
    assert cli("detect", "=in", "-o", "out", "--csv", "faces.csv", "--crops", "crops").status == 0
    assert {str(path) for path in Path("out").rglob("*.*")} == {
        "out/a.jpg",
        "out/a.jpeg",
        "out/a.mp4",
        "out/deep/a.jpg",
    }
    rows = list(csv.DictReader(Path("faces.csv").read_text().splitlines()))
    assert len(rows) == len(list(Path("crops").rglob("*.jpg"))) == 15
    assert {row["source"][:4] for row in rows} == {"'=in"}  # text, and no formula
    assert [(row["time"], row["id"]) for row in rows[1:4]] == [("", ""), ("0.0", "0"), ("0.04", "0")]
    x1, y1, x2, y2 = (float(rows[1][name]) for name in ("x1", "y1", "x2", "y2"))
    plain = cv2.imread(str(PORTRAIT))[math.floor(y1) : math.ceil(y2), math.floor(x1) : math.ceil(x2)]
    assert cv2.absdiff(cv2.imread("crops/a.jpg-face0.jpg"), plain).mean() < 4


def test_no_table_crop_or_video_replaces_an_input(cli, tmp_path, clip):
    copy, video = shutil.copy(PORTRAIT, tmp_path / "a.jpg"), shutil.copy(clip, tmp_path)
    crop = shutil.copy(PORTRAIT, tmp_path / "a.jpg-face0.jpg")
    for arguments in (
        (copy, "--csv", copy),
        (video, "--blur", "-o", video),
        (copy, crop, "--crops", tmp_path),
        (copy, "-o", tmp_path / "b.jpg", "--csv", tmp_path / "B.jpg"),
    ):
        assert cli("detect", *arguments).status == 1
    assert [Path(path).read_bytes() for path in (copy, crop, video)] == [PORTRAIT.read_bytes()] * 2 + [
        clip.read_bytes()
    ]


def test_a_preview_with_no_display_says_so(cli, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    result = cli("detect", PORTRAIT, "--preview")
    assert result.status == 1
    assert "A preview needs" in result.err


def test_the_api_finishes_the_rest_and_then_raises(tmp_path, model):
    with pytest.raises(trtface.TrtfaceError, match=r"missing\.jpg"):
        trtface.process([tmp_path / "missing.jpg", PORTRAIT], tmp_path / "out", model=model, backend="cpu")
    assert (tmp_path / "out/astronaut.jpg").is_file()


def test_files_that_are_skipped_and_folders_that_cannot_be_read_are_named(cli, tmp_path, monkeypatch):
    (tmp_path / "locked").mkdir()
    for name in ("a.pnm", "a.mpo"):
        cv2.imencode(".ppm" if name == "a.pnm" else ".jpg", cv2.imread(str(PORTRAIT)))[1].tofile(tmp_path / name)
    (tmp_path / "a.cr3").touch()
    listing = os.scandir

    def guarded(path):  # permissions do not stop root
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", path)
        return listing(path)

    monkeypatch.setattr(os, "scandir", guarded)
    result = cli("detect", tmp_path)
    assert (result.status, result.out.count(": 1 face")) == (1, 2)
    assert "a.cr3" in result.err
    assert "locked: Permission denied" in result.err


def test_the_longest_names_get_outputs_of_their_own(cli, tmp_path):
    (tmp_path / "in").mkdir()
    for last in "ab":
        shutil.copy(PORTRAIT, tmp_path / "in" / f"{'é' * 125}{last}.mpo")
    assert cli("detect", tmp_path / "in", "-o", tmp_path / "out", "--crops", tmp_path / "crops").status == 0
    assert [len(list((tmp_path / name).glob("*.jpg"))) for name in ("out", "crops")] == [2, 2]


@pytest.mark.parametrize("stage", ["trtface.images.decode", "trtface.detector.Detector.detect_frames"])
def test_running_out_of_memory_stays_with_its_file(cli, monkeypatch, stage):
    plain = pkgutil.resolve_name(stage)

    def short_of_memory(*arguments):
        if (arguments[1][0] if len(arguments) > 1 else arguments[0]).size == (1024, 512):
            raise MemoryError
        return plain(*arguments)

    monkeypatch.setattr(stage, short_of_memory)
    result = cli("detect", GROUP, PORTRAIT)
    assert (result.status, result.out) == (1, f"{PORTRAIT}: 1 face\n")
    assert f"not enough memory for {GROUP}" in result.err


def test_the_table_is_finished_when_nobody_reads_stdout(cli, clip, tmp_path, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as broken, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", broken)
        assert cli("detect", clip, "--json", "--csv", tmp_path / "a.csv").status == 0
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 13


def test_a_closed_stdout_is_explained(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        result = cli("detect", PORTRAIT)
    assert (result.status, "Standard output is closed" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("data:image/png;base64," + "iVBO/" * 20_000, "base64"),
        ("iVBO" * 20_000, "Check the path"),
        ("http://127.0.0.1:1/a.jpg", "Download it first"),
        ("admin:s3cret@127.0.0.1/stream", "rtsp://"),
    ],
    ids=range(4),
)
def test_what_is_no_file_gets_one_short_line(cli, detector, name, remedy):
    with pytest.raises(trtface.TrtfaceError, match=remedy) as raised:
        detector(name)
    assert cli("detect", name, "--backend", "cpu").err == f"error: {raised.value}\n"
    assert len(str(raised.value)) < 200
    assert "s3cret" not in str(raised.value)
