import json
import shutil

import cv2
import numpy as np
import pytest

from tests.support import GROUP, GROUP_FACES, NO_FACE, PORTRAIT, PORTRAIT_FACE
from trtface import Detections
from trtface.geometry.boxes import iou
from trtface.labelling.teacher import Teacher
from trtface.labels.reader import read_labels


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for name, photo in (("a.jpg", PORTRAIT), ("b.jpg", GROUP), ("c.jpg", NO_FACE)):
        shutil.copy(photo, folder / name)
    return folder


def test_photos_and_video_become_labels_that_train_reads(cli, folder, clip, detector, tmp_path):
    output = tmp_path / "out/labels.json"
    result = cli("label", folder, clip, "--every", 0.25, "-o", output, "--sheet", tmp_path / "sheet.png")
    assert result.status == 0, result.err
    portrait, group, empty, *frames = read_labels(output)
    assert [int((~each.ignored).sum()) for each in (portrait, group, empty)] == [1, GROUP_FACES, 0]
    assert iou(portrait.boxes[:1], PORTRAIT_FACE) > 0.7
    if detector.contract.landmarks:  # one of the two looks is mirrored
        np.testing.assert_allclose(portrait.landmarks[0], detector(PORTRAIT).landmarks[0], atol=4)
    assert len(frames) == int(max(frame.time for frame, _ in detector.stream(clip)) / 0.25) + 1 > 1
    assert all(each.model_labelled and not each.ignored.all() for each in frames)
    assert cv2.imread(str(tmp_path / "sheet.png")).std() > 20
    assert "exists already" in cli("label", folder, "-o", output).err


def test_a_stopped_run_goes_on_and_gives_the_same_file(cli, folder, tmp_path, monkeypatch):
    assert cli("label", folder, "-o", tmp_path / "whole.json").status == 0
    seen, judge = [], Teacher.__call__

    def stop_at_the_third(teacher, image):
        seen.append(image.shape)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return judge(teacher, image)

    monkeypatch.setattr(Teacher, "__call__", stop_at_the_third)
    command = ("label", folder, "-o", tmp_path / "parts.json")
    assert cli(*command).status == 130
    with (tmp_path / "parts.json.partial").open("a") as journal:
        journal.write('\n["photos/c.jpg", {"ima')  # as after a power loss
    assert "other settings" in cli(*command, "--threshold", 0.9).err
    assert cli(*command).status == 0
    assert len(seen) == 4
    assert (tmp_path / "parts.json").read_bytes() == (tmp_path / "whole.json").read_bytes()
    assert not list(tmp_path.glob("*.partial"))


def test_an_unreadable_photo_is_named_and_the_rest_are_labelled(cli, folder, tmp_path):
    (folder / "b.jpg").write_text("no photo")
    result = cli("label", folder, "-o", tmp_path / "labels.json")
    assert (result.status, "b.jpg" in result.err) == (1, True)
    assert [photo.path.name for photo in read_labels(tmp_path / "labels.json")] == ["a.jpg", "c.jpg"]


def test_mining_records_what_only_the_student_finds(cli, folder, tmp_path):
    blind = ("--threshold", 1, "--doubtful", 1)
    assert cli("label", folder / "a.jpg", *blind, "--mine", "slim", "-o", tmp_path / "labels.json").status == 0
    [photo] = read_labels(tmp_path / "labels.json")
    assert len(photo.boxes) == 0
    assert iou(photo.false_alarms, PORTRAIT_FACE).max() > 0.7
    assert "Model-labelled" in json.loads((tmp_path / "labels.json").read_text())["info"]["description"]


def test_the_two_looks_are_averaged_and_a_face_seen_once_is_doubtful():
    def faces(*rows):
        return Detections(np.float32(rows)[:, :4], np.float32(rows)[:, 4])

    looks = [
        faces([10, 10, 50, 50, 0.9], [200, 10, 240, 50, 0.7], [300, 10, 340, 50, 0.15]),
        faces([586, 10, 626, 50, 0.3]),  # the first face, in the mirror and four pixels off
    ]
    verdict = Teacher(lambda _: looks.pop(0), sure_from=0.5, doubtful_from=0.2)(np.zeros((480, 640, 3), np.uint8))
    np.testing.assert_allclose(verdict.faces.boxes, [[11, 10, 51, 50], [200, 10, 240, 50]], atol=1e-4)
    np.testing.assert_allclose(verdict.faces.scores, [0.6, 0.35], atol=1e-6)
    assert verdict.doubtful.tolist() == [False, True]
