import cv2
import numpy as np
import pytest

from tests.support import PORTRAIT
from trtface.labels.photo import LabelledPhoto
from trtface.training import mosaics, paper_crops
from trtface.training.window import Window


@pytest.mark.parametrize("sampler", [mosaics.Mosaics, paper_crops.PaperCrops])
def test_boxes_stay_on_their_faces(sampler, tmp_path, monkeypatch):
    for name in ("mosaics.recolour", "mosaics.degrade", "mosaics.occlude", "paper_crops.distort_colours"):
        monkeypatch.setattr(f"trtface.training.{name}", lambda image, *_: image)
    image = np.zeros((1500, 2200, 3), np.uint8)
    cv2.ellipse(image, (1000, 700), (150, 200), 0, 0, 360, (0, 0, 255), cv2.FILLED)
    cv2.imwrite(str(tmp_path / "a.png"), image)
    photo = LabelledPhoto.of("a.png", tmp_path, np.array([850, 500, 301, 401]), np.array([False]))

    checked = 0
    for sample in sampler([Window([photo], 1, 0, 8)], 320)(0, 12, np.random.default_rng(0)):
        red = (sample.image[..., 2].astype(int) - sample.image[..., 0] > 128).astype(np.uint8)
        blobs = cv2.connectedComponentsWithStats(red)[2][1:, :4]
        blobs[:, 2:] += blobs[:, :2]
        checked += sum(abs(blobs - box).max(axis=1).min() < 1.5 for box in sample.boxes[~sample.ignored])
        assert len(sample.boxes) >= len(blobs) - 2
    assert checked >= (40 if sampler is mosaics.Mosaics else 6)


def test_mosaics_come_in_shapes_with_odd_coarse_maps():
    photo = LabelledPhoto.of(PORTRAIT.name, PORTRAIT.parent, np.array([180, 60, 90, 115]), np.array([False]))
    sampler = mosaics.Mosaics([Window([photo], 1, 0, 8)], mosaics.USUAL_SIDE)
    shapes = np.array([sampler(0, 1, np.random.default_rng(seed))[0].image.shape[:2] for seed in range(12)])
    assert (shapes % 32 == 0).all()
    assert (shapes % 64 != 0).any(axis=0).all()
    assert len(np.unique(shapes, axis=0)) > 3
