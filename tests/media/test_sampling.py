import cv2
import numpy as np
import pytest

from tests.support import PORTRAIT, ROOT
from trtface import TrtfaceError, files
from trtface.media.sampling import expand, sample


def test_a_video_is_sampled_from_end_to_end(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (128, 64))
    for index in range(100):
        writer.write(np.full((64, 128, 3), 2 * index, np.uint8))
    writer.release()
    pictures = sample([tmp_path], (64, 64), 5)
    assert {picture.image.shape for picture in pictures} == {(32, 64, 3)}
    assert [picture.image.mean() / 2 for picture in pictures] == pytest.approx([0, 20, 40, 60, 80], abs=13)


def test_copies_count_once_so_none_is_both_calibrated_and_checked_on():
    assert len(sample([PORTRAIT, PORTRAIT], (64, 64), 9)) == 1


def test_a_list_checks_its_hashes(tmp_path):
    (tmp_path / "a b.jpg").write_bytes(b"photo")
    (tmp_path / "set.txt").write_text(f"\ufeff# mine\r\na b.jpg\t{files.sha256(b'photo')}\tcamera 1\r\n\r\n")
    assert expand([tmp_path / "set.txt"]) == [tmp_path / "a b.jpg"]
    (tmp_path / "a b.jpg").write_bytes(b"other")
    with pytest.raises(TrtfaceError, match="differs"):
        expand([tmp_path / "set.txt"])
    (tmp_path / "a b.jpg").unlink()
    with pytest.raises(TrtfaceError, match="from camera 1"):
        expand([tmp_path / "set.txt"])


def test_the_default_set_is_the_one_that_the_bundled_model_used(model):
    rows = [line.split("\t") for line in (ROOT / "calib/default.txt").read_text().splitlines()[1:]]
    assert {(name.removeprefix("wider/"), digest[:16]) for name, digest, _ in rows} <= model.photos.named
    assert len(rows) == model.calibration.photos + model.calibration.comparisons["int8"].photos
