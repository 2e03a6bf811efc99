import io
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

import trtface
from tests.media.clips import walking, walking_face
from tests.support import GROUP, PORTRAIT, PORTRAIT_FACE
from trtface import Detections, Detector
from trtface.media.outputs.hiding import RegionsToHide, hide_boxes
from trtface.media.tracking import Tracker


@pytest.fixture(scope="module")
def low_threshold(model):
    with Detector(model, backend="cpu", threshold=0.35) as detector:
        yield detector


def test_nothing_of_the_face_reaches_the_result():
    photo = cv2.imread(str(PORTRAIT))
    other = photo.copy()
    other[45:190, 165:285] = 7  # the face, and some of its margin
    for image in (photo, other):
        hide_boxes(image, PORTRAIT_FACE)
    assert (photo == other).all()


def test_a_photo_loses_its_faces_its_thumbnail_and_its_place(cli, low_threshold, tmp_path):
    exif, thumbnail = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    exif.get_ifd(0x8825).update({1: "N", 2: (48.0, 51.0, 30.0)})
    with Image.open(GROUP) as photo:
        photo.resize((64, 32)).save(thumbnail, "JPEG")
        photo.rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif.tobytes() + thumbnail.getvalue(), comment="me")
    assert cli("detect", tmp_path / "a.jpg", "--blur", "-o", tmp_path / "b.jpg").status == 0
    with Image.open(tmp_path / "b.jpg") as hidden:
        assert (hidden.size, dict(hidden.getexif()), hidden.info.get("comment")) == ((1024, 512), {}, None)
    assert (tmp_path / "b.jpg").read_bytes().count(b"\xff\xd8\xff") == 1
    assert len(low_threshold(tmp_path / "a.jpg")) >= 29
    assert len(low_threshold(tmp_path / "b.jpg")) <= 2  # the outline of a hidden head can still pass for one


def test_every_frame_of_a_video_is_hidden(low_threshold, model, clip, tmp_path):
    trtface.process(clip, tmp_path / "b.mp4", blur=True, model=model, backend="cpu")
    hidden = [frame.image for frame, _ in low_threshold.stream(tmp_path / "b.mp4")]
    assert len(hidden) == 12
    for index, (image, plain) in enumerate(zip(hidden, walking(), strict=True)):
        x1, y1, x2, y2 = walking_face(index)[0].astype(int)
        detail = [cv2.Laplacian(each[y1:y2, x1:x2], cv2.CV_32F).std() for each in (image, plain)]
        assert detail[0] < detail[1] / 10


@pytest.mark.parametrize("live", [False, True])
def test_frames_in_which_the_face_was_missed_are_covered(live):
    cover, tracker, covered = RegionsToHide(live), Tracker(), []
    truth = [np.array([[9.0 * index, 50, 9 * index + 40, 100]], np.float32) for index in range(70)]
    for index, box in enumerate(truth):
        seen = box[: 20 <= index < 30 or 38 <= index < 45]
        covered += cover.add(SimpleNamespace(index=index), tracker(Detections(seen, np.ones(len(seen))), index))
    covered += cover.finish()
    assert [frame.index for frame, _ in covered] == list(range(70))
    inside = [
        ((boxes[:, :2] <= box[0, :2]) & (boxes[:, 2:] >= box[0, 2:])).all(axis=1).any()
        for (_, boxes), box in zip(covered, truth, strict=True)
    ]
    assert all(inside[20 if live else 12 : 60])
    assert not any(len(boxes) for _, boxes in covered[:10] + covered[60:])


def test_the_api_returns_copies(detector):
    photo = cv2.imread(str(PORTRAIT))
    for paint in (trtface.blur, trtface.draw):
        assert (paint(photo, detector(photo)) != photo).any()
    assert (photo == cv2.imread(str(PORTRAIT))).all()
