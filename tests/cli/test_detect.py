import json
import shutil

import cv2
import pytest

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
