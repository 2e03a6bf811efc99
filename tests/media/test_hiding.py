import io
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import trtface
from tests.media.clips import Replay, frames_of, walking, walking_face, write_clip
from tests.support import GROUP, GROUP_FACES, PORTRAIT, PORTRAIT_FACE
from trtface import Detections, Detector, TrtfaceError
from trtface.geometry.boxes import iou
from trtface.media.frame import Frame, Origin
from trtface.media.hiding import BLUR_STYLES
from trtface.media.hiding.regions import RegionsToHide
from trtface.media.hiding.settings import hiding_keywords
from trtface.media.hiding.styles import hide_boxes
from trtface.media.hiding.tiles import TiledDetector, tiles
from trtface.media.hiding.turns import TurnSearch
from trtface.media.job import Job
from trtface.media.tracking import HidingTracker
from trtface.pixels import Pixels


@pytest.fixture(scope="module")
def searching(model):
    with Detector(model, backend="cpu", threshold=model.spec.hiding_threshold) as detector:
        yield detector


def hide(detector, source, output):
    assert not Job([source], output, blur=True).run(detector, lambda *_: None).errors


def detail(image, box):
    x1, y1, x2, y2 = box.astype(int)
    return cv2.Laplacian(image[y1:y2, x1:x2], cv2.CV_32F).std()


def assert_hidden(hidden, plain, boxes):
    assert len(boxes) > 0
    assert max(detail(hidden, box) / detail(plain, box) for box in boxes) < 0.25


corners = st.tuples(st.integers(0, 59), st.integers(0, 39), st.integers(1, 60), st.integers(1, 40))


@pytest.mark.parametrize("style", ["blur", "solid"])
@given(corners)
def test_nothing_inside_a_box_but_its_mean_colour_reaches_the_result(style, corner):
    x, y, width, height = corner
    one = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    other = one.copy()
    face = other[y : y + height, x : x + width]
    face[:] = np.random.default_rng(0).permutation(face.reshape(-1, 3)).reshape(face.shape) if style == "blur" else 9
    for image in (one, other):
        hide_boxes(image, np.float32([[x, y, min(x + width, 60), min(y + height, 40)]]), style)
    assert (one == other).all()


def test_the_styles_differ_and_leave_the_rest_alone():
    photo, faces = cv2.imread(str(PORTRAIT)), Detections(PORTRAIT_FACE.astype(np.float32), np.ones(1))
    blur, mosaic, solid = (trtface.blur(photo, faces, style) for style in BLUR_STYLES)
    colours = [len(np.unique(each[60:175, 180:270].reshape(-1, 3), axis=0)) for each in (blur, mosaic, solid)]
    assert colours[0] > 16 >= colours[1] > colours[2] == 1
    assert blur[118, 225] == pytest.approx(photo[70:165, 190:260].mean(axis=(0, 1)), abs=25)
    assert (blur[32:40, 158:166] == photo[32:40, 158:166]).all()  # an ellipse has no corners
    assert all((each[220:] == photo[220:]).all() for each in (blur, mosaic, solid))


def test_a_style_alone_hides(cli, tmp_path):
    assert cli("detect", PORTRAIT, "--blur-style", "solid", "-o", tmp_path / "a.png").status == 0
    assert not cv2.imread(str(tmp_path / "a.png"))[70:165, 190:260].any()


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_scan_is_hidden_whichever_way_up_it_is(detector, searching, tmp_path, turns):
    group = cv2.imread(str(GROUP))
    cv2.imwrite(str(tmp_path / "a.bmp"), np.rot90(group, turns))
    hide(searching, tmp_path / "a.bmp", tmp_path / "b.bmp")
    assert_hidden(np.rot90(cv2.imread(str(tmp_path / "b.bmp")), -turns), group, detector(group).boxes)


@pytest.mark.parametrize("live", [False, True])
def test_a_face_that_appears_upside_down_is_hidden_from_its_first_frame(searching, tmp_path, live):
    frames = [np.full((240, 320, 3), 90, np.uint8)] * 3 + [np.rot90(image, 2).copy() for image in walking(10)]
    hide(searching, Replay(frames) if live else write_clip(tmp_path / "a.mp4", frames), tmp_path / "b.mp4")
    hidden = frames_of(tmp_path / "b.mp4")
    assert len(hidden) == 13
    for index, (image, plain) in enumerate(zip(hidden[3:], walking(10), strict=True)):
        assert_hidden(np.rot90(image, 2), plain, walking_face(index))


def test_a_crowd_beyond_max_faces_is_all_found(detector, model):
    group = cv2.imread(str(GROUP))
    middles = detector(group).boxes.reshape(-1, 2, 2).mean(axis=1).tolist()[:16]
    crowd = np.tile(np.hstack([cv2.getRectSubPix(group, (44, 44), middle) for middle in middles]), (10, 1, 1))
    with Detector(model, backend="cpu", max_faces=100) as limited:
        assert len(limited(crowd)) == 100
        cells = TiledDetector(limited)(crowd).boxes.reshape(-1, 2, 2).mean(axis=1) // 44
    assert len(np.unique(cells, axis=0)) == 160


def test_a_frame_larger_than_an_engine_is_covered_in_several_passes(detector, model):
    frame = np.zeros((1024, 1024, 3), np.uint8)
    frame[512:], frame[:512] = cv2.imread(str(GROUP)), cv2.resize(cv2.imread(str(PORTRAIT))[:200, :400], (1024, 512))
    with Detector(model, backend="cpu", max_side=160) as engine:
        engine.input_size = (160, 160)
        assert len(engine(frame)) < GROUP_FACES / 2
        found = TiledDetector(engine)(frame)
    expected = np.vstack([detector(GROUP).shifted(0, 512).boxes, PORTRAIT_FACE * 2.56])
    assert iou(expected, found.boxes).max(axis=1).min() > 0.5


@given(st.integers(1, 900), st.integers(96, 400), st.integers(0, 95), st.data())
def test_whatever_is_no_larger_than_the_overlap_is_whole_in_a_tile(width, side, overlap, data):
    start = data.draw(st.integers(0, width - 1))
    spans = [(x1, x2) for x1, _, x2, _ in tiles((width, 10), (side, 96), overlap)]
    assert any(x1 <= start and min(start + max(overlap, 1), width) <= x2 for x1, x2 in spans)
    assert all(0 <= x1 < x2 <= width and x2 - x1 <= side for x1, x2 in spans)


@given(corners, st.integers(-3, 3))
def test_faces_turn_with_their_picture(corner, turns):
    x, y, width, height = corner
    picture = np.zeros((80, 120), np.uint8)
    picture[y : y + height, x : x + width] = 1
    picture[y, x] = 2
    points = np.tile(np.float32([x + 0.5, y + 0.5]), (1, 5, 1))
    faces = Detections(np.float32([[x, y, x + width, y + height]]), np.ones(1), landmarks=points)
    faces, turned = faces.turned(turns, (120, 80)), np.ascontiguousarray(np.rot90(picture, turns))
    left, top, across, down = cv2.boundingRect(turned)
    assert faces.boxes.tolist() == [[left, top, left + across, top + down]]
    assert turned[tuple(faces.landmarks[0, 0, ::-1].astype(int))] == 2


@pytest.mark.parametrize(
    "setting",
    [
        "--budget-ms 3",
        "--backend active",
        "--oracle cascade",
        "--max-side 320",
        "--min-face 40",
        "--max-face 50",
        "--max-faces 5",
        "--threshold 0.6",
        "--nms-iou 0.05",
    ],
)
def test_a_setting_that_would_leave_faces_showing_is_refused(cli, clip, tmp_path, setting):
    result = cli("detect", clip, "--blur", "-o", tmp_path / "a.mp4", "--csv", tmp_path / "a.csv", *setting.split())
    assert result.status == 1
    assert setting.split()[0] in result.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("size", "max_faces"), [((64, 64), 2000), (None, 10)])
def test_an_engine_that_cannot_cover_a_picture_is_refused(model, size, max_faces):
    with pytest.raises(TrtfaceError, match="Build"):
        TiledDetector(SimpleNamespace(contract=model.spec, input_size=size, max_faces=max_faces))


def test_an_engines_own_threshold_and_overlap_are_not_taken_on_trust(model):
    spec = model.spec
    assert hiding_keywords({"nms_iou": None}, spec) == {"threshold": spec.hiding_threshold, "nms_iou": spec.nms_iou}


def test_a_weak_large_box_is_kept_only_if_it_is_a_face(searching):
    origin, weak = Origin(), searching.contract.hiding_threshold + 0.01
    boxes = np.float32([PORTRAIT_FACE[0], [0, 250, 512, 512]])
    frame = Frame(Pixels.of(cv2.imread(str(PORTRAIT))), origin)
    ((_, faces),) = TurnSearch(TiledDetector(searching), origin).add(frame, Detections(boxes, np.float32([weak] * 2)))
    assert iou(boxes, faces.boxes).max(axis=1).round().tolist() == [1, 0]


def test_a_weak_box_seen_once_is_hidden_in_that_frame_alone():
    cover, once = (
        RegionsToHide(False, 0.5),
        Detections(np.float32([[0, 0, 640, 480]]), np.float32([0.4]), np.array([0])),
    )
    covered = [pair for index in range(30) for pair in cover.add(index, once[: index == 12])]
    assert [index for index, boxes in [*covered, *cover.finish()] if len(boxes)] == [12]


def test_a_photo_loses_its_faces_its_thumbnail_and_its_place(cli, detector, tmp_path):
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
    assert (len(detector(tmp_path / "a.jpg")), len(detector(tmp_path / "b.jpg"))) == (GROUP_FACES, 0)


def test_every_frame_of_a_video_is_hidden(model, clip, tmp_path):
    trtface.process(clip, tmp_path / "b.mp4", blur=True, model=model, backend="cpu")
    for index, (image, plain) in enumerate(zip(frames_of(tmp_path / "b.mp4"), walking(), strict=True)):
        assert_hidden(image, plain, walking_face(index))


@pytest.mark.parametrize("live", [False, True])
def test_frames_in_which_the_face_was_missed_are_covered(live):
    cover, tracker, covered = RegionsToHide(live, 0.5), HidingTracker(), []
    truth = [np.array([[9.0 * index, 50, 9 * index + 40, 100]], np.float32) for index in range(70)]
    for index, box in enumerate(truth):
        seen = box[: 20 <= index < 30 or 38 <= index < 45]
        covered += cover.add(SimpleNamespace(index=index), tracker(Detections(seen, np.ones(len(seen)))))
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
