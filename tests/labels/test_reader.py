import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import NO_FACE
from trtface import TrtfaceError, files
from trtface.labels.reader import read_labels
from trtface.labels.wider import read_wider
from trtface.media.sampling import expand

BOX = [60, 40, 180, 200]  # in a photo of 600x400
COCO = {
    "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.jpg"}],
    "annotations": [{"image_id": 7, "category_id": 1, "bbox": [60, 40, 120, 160]}],
    "categories": [{"id": 0, "name": "all"}, {"id": 1, "name": "face"}],
}
YOLO = "0 0.2 0.3 0.2 0.4\n"


def lay_out(root, photos, texts):
    for name in ("a.jpg", "b.jpg"):
        (root / photos).mkdir(parents=True, exist_ok=True)
        shutil.copy(NO_FACE, root / photos / name)
    for name, text in texts.items():
        files.write_bytes(root / name, text.encode())


@pytest.mark.parametrize(
    ("given_path", "photos", "texts"),
    [
        ("", "images", {"labels.txt": "a.jpg\n1\n60 40 120 160 0 0 0 0 0 0 \nb.jpg\n0\n0 0 0 0 0 0 0 0 0 0\n"}),
        ("x.txt", "", {"x.txt": "\ufeffa.jpg\r\n1\r\n60.0\t40 120 160\r\n\r\nb.jpg\r\n0"}),
        ("split/gt.txt", "WIDER_train/images", {"split/gt.txt": "a.jpg\n1\n60 40 120 160\nb.jpg\n0\n"}),
        ("", "", {"_annotations.coco.json": json.dumps(COCO)}),
        ("annotations/instances_train.json", "train", {"annotations/instances_train.json": json.dumps(COCO)}),
        ("", "images", {"labels/a.txt": YOLO}),
        ("", "images", {"labels/a.txt": YOLO, "notes.json": "{}"}),
        ("", "", {"a.txt": YOLO, "b.txt": "", "classes.txt": "face\n"}),
        ("images/train", "images/train", {"labels/train/a.txt": YOLO.strip() + " 0.5" * 10}),
        ("", "train/images", {"train/labels/a.txt": YOLO, "data.yaml": "train: ../train/images\nnames: [face]"}),
    ],
)
def test_every_layout_gives_the_same_labels(tmp_path, given_path, photos, texts):
    lay_out(tmp_path, photos, texts)
    first, second = read_labels(tmp_path / given_path)
    assert first.path == tmp_path / photos / "a.jpg"
    np.testing.assert_allclose(first.boxes, [BOX], atol=1e-3)
    assert (first.ignored.tolist(), second.boxes.shape) == ([False], (0, 4))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"labels.txt": "a.jpg\n2\n1 2 3 4\nb.jpg\n0\n"}, "line 4"),
        ({"labels.txt": "a.jpg\n1\n1 2 3 4\n5 6 7 8\n"}, "line 4"),
        ({"labels.txt": "a.jpg\n2\n1 2 3 4\n"}, "ends where"),
        ({"labels.txt": "a.jpg\n0\nc.jpg\n0\n"}, "1 of the 2 photos"),
        ({"x.json": json.dumps(COCO)[:99]}, "not a whole COCO"),
        ({"a.txt": "0 120 120 120 160"}, "fractions"),
        ({"a.txt": YOLO + "1 0.5 0.5 0.5 0.5", "classes.txt": "face\nperson"}, "face, person.*--classes"),
        ({"train/c.jpg": "", "val/d.jpg": ""}, "splits"),
        ({}, "no labels"),
        ({"data.yaml": "train: .\nnames: [face]\n  nc: 1\n"}, "line 3 is not valid YAML"),
        (
            {"x.json": json.dumps(COCO).replace('"id": 7,', '"id": 7, "width": 400, "height": 600,')},
            "a.jpg as 400x600, but upright it is 600x400",
        ),
    ],
)
def test_wrong_or_ambiguous_labels_are_explained(tmp_path, texts, message):
    lay_out(tmp_path, "", texts)
    with pytest.raises(TrtfaceError, match=message):
        read_labels(tmp_path)


def test_choosing_classes(tmp_path):
    lay_out(tmp_path, "", {"a.txt": YOLO + "1 0.5 0.5 0.5 0.5", "classes.txt": "face\nperson"})
    np.testing.assert_allclose(read_labels(tmp_path, classes=["face"])[0].boxes, [BOX], atol=1e-3)


rows = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 999), st.integers(0, 99), st.integers(0, 99), st.booleans())
)


@given(st.lists(rows, max_size=4))
def test_wider_text_round_trips(tmp_path_factory, photos):
    path = tmp_path_factory.mktemp("wider") / "labels.txt"
    lines = [
        line
        for index, faces in enumerate(photos)
        for line in (f"{index} é.jpg", len(faces), *(f"{x} {y} {w} {h} 0 0 0 {bad:d} 0 0" for x, y, w, h, bad in faces))
    ]
    path.write_text("\n".join(map(str, lines)), "utf-8")
    for photo, faces in zip(read_wider(path, path.parent), photos, strict=True):
        assert photo.boxes.tolist() == [[x, y, x + w, y + h] for x, y, w, h, _ in faces]
        assert photo.ignored.tolist() == [bad or w * h == 0 for _, _, w, h, bad in faces]


@given(st.text("0129 .-\nnaij²", max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("wider") / "labels.txt"
    path.write_text(text, "utf-8")
    try:
        photos = read_wider(path, path.parent)
    except TrtfaceError:
        return
    assert all(np.isfinite(photo.boxes).all() for photo in photos)


POINTS = [[100, 80], [140, 80], [120, 120], [104, 160], [136, 160]]
PIXELS = [value for point in POINTS for value in point]
FRACTIONS = [f"{x / 600} {y / 400}" for x, y in POINTS]


def coco(image=(), **annotation):
    images = [COCO["images"][0] | dict(image), COCO["images"][1]]
    return {"x.json": json.dumps(COCO | {"images": images, "annotations": [COCO["annotations"][0] | annotation]})}


def flagged(flags):
    return [value for point, flag in zip(POINTS, flags, strict=True) for value in (*point, flag)]


def words(values):
    return " ".join(map(str, values))


@pytest.mark.parametrize(
    ("texts", "unknown"),
    [
        (coco(keypoints=flagged([2, 2, 1, 2, 2])), []),
        (coco(keypoints=flagged([2, 0, 2, 2, 2])), [1]),
        (coco(keypoints=[1, 1, 2] * 17), range(5)),
        ({"a.txt": f"{YOLO.strip()} {words(FRACTIONS)}"}, []),
        ({"a.txt": f"{YOLO.strip()} {words(FRACTIONS[:4])} -1 -1"}, [4]),
        ({"a.txt": f"{YOLO.strip()} {' 2 '.join(FRACTIONS)} 0"}, [4]),
        ({"a.txt": YOLO.strip() + " 0.2 0.3 2" * 17}, range(5)),
        ({"label.txt": f"# a.jpg\n60 40 120 160 {words(flagged([0, 0, 1, 0, 0]))} 0.9\n# b.jpg\n"}, []),
        ({"label.txt": f"# a.jpg\n60 40 120 160 {words([-1] * 15)} 0.2\n# b.jpg\n"}, range(5)),
        ({"label.txt": f"# a.jpg\n60 40 120 160 {words(PIXELS)}\n# b.jpg\n"}, []),
    ],
)
def test_landmarks_are_read_and_unknown_ones_are_nan(tmp_path, texts, unknown):
    lay_out(tmp_path, "", texts)
    photo, expected = read_labels(tmp_path)[0], np.float32([POINTS])
    expected[0, list(unknown)] = np.nan
    np.testing.assert_allclose(photo.boxes, [BOX], atol=1e-3)
    np.testing.assert_allclose(photo.landmarks, expected, atol=1e-3)


@given(st.integers(3, 12), st.floats(0.2, 0.8), st.floats(0.05, 0.2), st.floats(0, 6))
def test_a_polygon_becomes_the_box_around_it(tmp_path_factory, corners, middle, radius, phase):
    angles = phase + np.linspace(0, 2 * np.pi, corners, endpoint=False)
    polygon = middle + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    lay_out(folder := tmp_path_factory.mktemp("polygon"), "", {"a.txt": words([0, *polygon.ravel()])})
    photo, pixels = read_labels(folder)[0], polygon * (600, 400)
    np.testing.assert_allclose(photo.boxes, [[*pixels.min(axis=0), *pixels.max(axis=0)]], atol=1e-2)
    assert np.isnan(photo.landmarks).all()


def test_a_row_that_could_be_either_needs_kpt_shape(tmp_path):
    lay_out(tmp_path, "", {"a.txt": YOLO.strip() + " .9 .1 .1 .9 .9 .9 .1 .1 .5 .6"})
    with pytest.raises(TrtfaceError, match=r"polygon or a box with keypoints.*kpt_shape"):
        read_labels(tmp_path)
    (tmp_path / "data.yaml").write_text("train: .\nkpt_shape: [5, 2]")
    np.testing.assert_allclose(read_labels(tmp_path)[0].boxes, [BOX], atol=1e-3)


@pytest.mark.parametrize(("flag", "ignored"), [("0", False), ("False", False), ("", False), ("1", True), (1, True)])
def test_a_crowd_flag_may_be_text(tmp_path, flag, ignored):
    lay_out(tmp_path, "", coco(iscrowd=flag))
    assert read_labels(tmp_path)[0].ignored.tolist() == [ignored]


def test_labels_follow_a_photo_that_was_resized(tmp_path):
    twice = [2 * value for value in PIXELS]
    lay_out(tmp_path, "", coco({"width": "1200", "height": 800}, bbox=[120, 80, 240, 320], keypoints=twice))
    photo = read_labels(tmp_path)[0]
    assert (photo.boxes.tolist(), photo.landmarks.tolist()) == ([BOX], [POINTS])


def test_calibration_takes_the_photos_that_training_would(tmp_path):
    lay_out(tmp_path, "train/images", {"data.yaml": "train: ../train/images\nval: elsewhere"})
    assert expand([tmp_path / "data.yaml"]) == [tmp_path / "train/images" / name for name in ("a.jpg", "b.jpg")]
