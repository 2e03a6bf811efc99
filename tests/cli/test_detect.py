import csv
import json
import math
import shutil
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
    assert list(group["faces"][0]) == ["box", "score"]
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
