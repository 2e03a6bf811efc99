import multiprocessing

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support import GROUP, GROUP_FACES, NO_FACE, PORTRAIT, PORTRAIT_FACE, assert_finds
from trtface import Detector, TrtfaceError
from trtface.geometry.boxes import sides


def test_the_result_keeps_its_contract(detector):
    faces = detector(GROUP)
    before = faces.boxes.copy()
    empty = detector(NO_FACE)
    assert (faces.boxes.shape, faces.scores.shape) == ((GROUP_FACES, 4), (GROUP_FACES,))
    assert (empty.boxes.shape, empty.scores.shape, len(empty)) == ((0, 4), (0,), 0)
    assert {array.dtype for each in (faces, empty) for array in (each.boxes, each.scores)} == {np.dtype("float32")}
    assert (np.diff(faces.scores) <= 0).all()
    assert (faces.boxes == before).all()
    assert (faces.ids, faces.complete) == (None, True)


def test_every_kind_of_input_gives_the_same_faces(detector):
    bgr = cv2.imread(str(PORTRAIT))
    read_only, padded = bgr.copy(), np.pad(bgr, ((0, 0), (0, 9), (0, 0)))
    read_only.flags.writeable = False
    same = [str(PORTRAIT), bgr, read_only, padded[:, :-9], np.asfortranarray(bgr), bgr.astype(np.uint16) * 257]
    with Image.open(PORTRAIT) as pillow:
        results = detector([*same, pillow, cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)])
    for faces in results:
        assert_finds(faces, detector(PORTRAIT).boxes, 0.97)
    assert_finds(detector(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)), PORTRAIT_FACE)
    assert detector([]) == []


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_each_precision_is_delivered(model, precision):
    with Detector(model, backend="cpu", precision=precision) as detector:
        assert detector.precision == precision
        assert len(detector(GROUP)) == GROUP_FACES


def test_a_close_up_and_small_faces_in_one_large_photo(detector):
    photo = np.zeros((2000, 3000, 3), np.uint8)
    photo[:, :2000] = cv2.resize(cv2.imread(str(PORTRAIT))[20:220, 125:325], (2000, 2000))
    photo[800:1312, 1976:] = cv2.imread(str(GROUP))
    faces = detector(photo)
    assert_finds(faces[sides(faces.boxes).min(axis=1) > 400], (PORTRAIT_FACE - [125, 20, 125, 20]) * 10)
    assert_finds(faces[faces.boxes[:, 0] > 1976], detector(GROUP).boxes + np.array([1976, 800] * 2))


def test_a_face_at_the_edge_is_clipped(detector):
    faces = detector(cv2.imread(str(PORTRAIT))[75:, :260])
    assert_finds(faces, [[180, 0, 260, 100]])
    assert (faces.boxes >= 0).all()
    assert faces.boxes[0, 2] <= 260


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (3000, 2), (31, 33)])
def test_tiny_images_and_strips(detector, shape):
    assert len(detector(np.full(shape, 90, np.uint8))) == 0


def test_size_and_count_limits(model):
    both = np.hstack([cv2.imread(str(PORTRAIT)), cv2.imread(str(GROUP))])
    assert_finds(Detector(model, backend="cpu", min_face=80)(both), PORTRAIT_FACE)
    assert len(Detector(model, backend="cpu", max_face=80)(both)) == GROUP_FACES
    assert len(Detector(model, backend="cpu", max_face=80, max_faces=3)(both)) == 3


def test_the_multi_scale_test(model):
    assert_finds(Detector(model, backend="cpu", multi_scale=True)(PORTRAIT)[:1], PORTRAIT_FACE)


def test_auto_says_once_that_it_took_the_cpu(model, caplog, monkeypatch):
    monkeypatch.setattr("logging.Logger.callHandlers", lambda _, record: caplog.handler.handle(record))
    assert [Detector(model).backend for _ in range(2)] == ["cpu", "cpu"]
    (message,) = caplog.messages
    assert "cpu backend" in message
    assert "pycuda" in message
    assert message.endswith(Detector(model).backend_reason)


@pytest.mark.parametrize(
    "keywords",
    [
        {"backend": "tensorrt"},
        {"backend": "gpu"},
        {"precision": "int4"},
        {"threshold": 50},
        {"threshold": float("nan")},
        {"max_side": 1.5},
        {"max_faces": 0},
        {"min_face": 50, "max_face": 20},
        {"model": "missing.pth"},
        {"model": None},
    ],
    ids=str,
)
def test_bad_keywords_are_named(keywords):
    with pytest.raises(TrtfaceError, match=list(keywords)[-1]):
        Detector(**keywords)


@pytest.mark.parametrize(
    "image", [None, b"bytes", np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8), np.zeros((0, 9), np.uint8), "no.jpg"]
)
def test_bad_images(detector, image):
    with pytest.raises(TrtfaceError):
        detector(image)


def test_a_closed_detector_says_so(model):
    with Detector(model, backend="cpu") as detector:
        pass
    with pytest.raises(TrtfaceError, match="closed"):
        detector(PORTRAIT)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_it_works_under_multiprocessing(method):
    with Detector(backend="cpu", max_faces=5) as detector:
        expected = detector(GROUP)
        with multiprocessing.get_context(method).Pool(1) as pool:
            (faces,) = pool.map_async(detector, [GROUP]).get(60)
    assert_finds(faces, expected.boxes, 0.999)
