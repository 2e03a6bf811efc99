import json
import shutil

import cv2
import numpy as np
import pytest
import scipy.io

from tests.support import GROUP, GROUP_BOXES, GROUP_FACES, NO_FACE, PORTRAIT, PORTRAIT_FACE
from trtface import files
from trtface.geometry.boxes import to_xywh

MODEL_CARD = {"easy": 0.910, "medium": 0.874, "hard": 0.698}
X, Y, WIDTH, HEIGHT = (*PORTRAIT_FACE[0, :2], *(PORTRAIT_FACE[0, 2:] - PORTRAIT_FACE[0, :2]))


def cell(*items):
    column = np.empty((len(items), 1), object)
    for index, item in enumerate(items):
        column[index, 0] = item
    return column


def test_wider_in_its_official_layout_without_the_photos_that_were_trained_on(cli, model, tmp_path):
    seen = min(model.photos)[0].rpartition("/")[2].removesuffix(".jpg")
    for name, source in (("portrait", PORTRAIT), (seen, GROUP)):
        files.write_bytes(tmp_path / f"WIDER_val/images/0--Event/{name}.jpg", source.read_bytes())
    (truth := tmp_path / "eval_tools/ground_truth").mkdir(parents=True)
    boxes = np.array([[X, Y, WIDTH, HEIGHT], [0, 400, 12, 12]])
    for subset, counted in (("easy", [[1]]), ("medium", [[1]]), ("hard", [[1], [2]])):
        lists = {"file_list": ("portrait", seen, "absent"), "face_bbx_list": [boxes] * 3, "gt_list": [counted] * 3}
        tables = {key: cell(cell(*items)) for key, items in lists.items()}
        scipy.io.savemat(truth / f"wider_{subset}_val.mat", tables | {"event_list": cell("0--Event")})

    result = cli("eval", "wider", tmp_path, "--json", "-o", tmp_path / "pr.png", "--submission", tmp_path / "out")
    assert json.loads(result.out) == {"easy": 1, "medium": 1, "hard": pytest.approx(0.5, abs=0.01)}
    assert "Left out 1 of 2 photos" in result.err
    assert (tmp_path / "pr.png").read_bytes().startswith(b"\x89PNG")
    name, count, *rows = (tmp_path / "out/0--Event/portrait.txt").read_text().splitlines()
    assert (name, int(count)) == ("portrait", len(rows))
    assert list(map(float, rows[0].split()[:4])) == pytest.approx([X, Y, WIDTH, HEIGHT], abs=12)


def test_fddb(cli, tmp_path):
    name = "2002/08/11/big/img_1"
    files.write_bytes(tmp_path / f"originalPics/{name}.jpg", PORTRAIT.read_bytes())
    truth = f"{name}\n1\n{HEIGHT / 2} {WIDTH / 2} 1.57 {X + WIDTH / 2} {Y + HEIGHT / 2}  1\n"
    files.write_bytes(tmp_path / "FDDB-folds/FDDB-fold-03-ellipseList.txt", truth.encode())
    scores = json.loads(cli("eval", "fddb", tmp_path, "--json", "--submission", tmp_path / "out").out)
    assert scores["discrete"] == 1
    assert scores["continuous"] > 0.8
    assert len((tmp_path / "out/fold-03-out.txt").read_text().splitlines()[2].split()) == 6


def test_own_labels(cli, tmp_path):
    for source in (PORTRAIT, NO_FACE):
        shutil.copy(source, tmp_path)
    (tmp_path / "labels.txt").write_text(f"{PORTRAIT.name}\n1\n{X} {Y} {WIDTH} {HEIGHT}\n{NO_FACE.name}\n0\n")
    assert cli("eval", "labels", tmp_path).out.splitlines()[-1].split() == ["all", "1", "1.000", "1.000"]


@pytest.fixture(scope="module")
def hard_set(tmp_path_factory):
    """The group, with faces of 9 to 20 pixels, dimmed, noisy and compressed, beside a scene with no face."""
    folder, rng, lines = tmp_path_factory.mktemp("hard"), np.random.default_rng(0), []
    group, scene = cv2.imread(str(GROUP)), cv2.resize(cv2.imread(str(NO_FACE)), (640, 480))
    for index, scale in enumerate(np.geomspace(0.24, 0.55, 12)):
        small, image = cv2.resize(group, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), scene.copy()
        image[: small.shape[0], : small.shape[1]] = small
        image = image * rng.uniform(0.3, 0.8) + rng.normal(0, 7, (480, 640, 1))
        cv2.imwrite(str(folder / f"{index}.jpg"), image.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 40])
        lines += [f"{index}.jpg", str(GROUP_FACES), *(" ".join(map(str, box)) for box in to_xywh(GROUP_BOXES * scale))]
    (folder / "labels.txt").write_text("\n".join(lines))
    return folder


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_the_bundled_models_accuracy_on_a_hard_set_that_needs_no_download(cli, hard_set, precision):
    assert json.loads(cli("eval", "labels", hard_set, "--precision", precision, "--json").out)["ap"] >= 0.89


def test_the_bundled_models_accuracy_and_what_int8_costs(cli, data):
    fp32, int8 = (
        json.loads(cli("eval", "wider", data / "wider_dev", "--max-side", 640, "--precision", precision, "--json").out)
        for precision in ("fp32", "int8")
    )
    assert all(int8[subset] >= stated - 0.005 for subset, stated in MODEL_CARD.items())
    assert all(fp32[subset] - int8[subset] <= 0.01 for subset in fp32)
