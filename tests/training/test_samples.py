import cv2
import numpy as np
import pytest

from tests.support import PORTRAIT
from trtface.labels.photo import LabelledPhoto
from trtface.training import mosaics, paper_crops
from trtface.training.batch import Batch, Sample
from trtface.training.loader import echoed
from trtface.training.window import PhotoSet, Window, windows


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


@pytest.fixture
def plain(monkeypatch):
    for name in ("recolour", "degrade", "occlude"):
        monkeypatch.setattr(mosaics, name, lambda image, *_: image)


def test_landmarks_stay_on_their_spots_and_in_order_under_mirrors_and_turns(tmp_path, plain):
    points = np.float32([[[90, 100], [150, 100], [120, 130], [100, 160], [140, 160]]])
    image = np.zeros((240, 240, 3), np.uint8)
    for point in points[0].astype(int).tolist():
        cv2.circle(image, point, 9, (255, 255, 255), cv2.FILLED)
    cv2.imwrite(str(tmp_path / "a.png"), image)
    photo = LabelledPhoto("a", tmp_path / "a.png", np.float32([[60, 50, 180, 190]]), np.array([False]), points)
    turns = set()
    for sample in mosaics.Mosaics([Window([photo], 1, 0, 8)], 480)(0, 12, np.random.default_rng(0)):
        for box, own in zip(sample.boxes[~sample.ignored], sample.landmarks[~sample.ignored], strict=True):
            across, down = own[1] - own[0], own[3:].mean(axis=0) - own[:2].mean(axis=0)
            assert across[0] * down[1] > across[1] * down[0]  # the first eye is on the left of an upright face
            turns.add(round(np.arctan2(*down) / (np.pi / 2)) % 4)
            if np.hypot(*across) > 15 and ((own > box[:2] + 1) & (own < box[2:] - 1)).all():
                assert sample.image[tuple(own.astype(int).T[::-1])].min() > 200
    assert turns == {0, 1, 2, 3}


def test_sets_are_drawn_by_weight_and_tiles_centre_on_false_alarms(tmp_path, plain):
    image, box = np.zeros((900, 900, 3), np.uint8), np.float32([[700, 700, 740, 740]])
    for name, colour in (("face.png", (255, 0, 0)), ("dog.png", (0, 0, 255))):
        cv2.imwrite(str(tmp_path / name), cv2.rectangle(image, (700, 700), (740, 740), colour, cv2.FILLED))
    face = LabelledPhoto("a", tmp_path / "face.png", box, np.array([False]))
    dog = LabelledPhoto("b", tmp_path / "dog.png", box[:0], np.zeros(0, bool), false_alarms=box)
    sampler = mosaics.Mosaics(windows([PhotoSet([face], 1), PhotoSet([dog], 3)], 0), 320)
    samples = sampler(0, 30, np.random.default_rng(0))
    masks = ((each.image[..., 2].astype(int) - each.image[..., 0] > 128).astype(np.uint8) for each in samples)
    dogs, faces = sum(cv2.connectedComponents(mask)[0] - 1 for mask in masks), sum(len(each.boxes) for each in samples)
    assert 2 < dogs / faces < 4.5


def test_an_echo_is_its_batch_in_a_mirror():
    points = np.array([[[3, 2], [7, 2], [5, 3], [4, 5], [6, 5]]], np.float32)
    image = np.zeros((8, 20, 3), np.uint8)
    image[1:6, 2:9] = 255
    batch = Batch.of([Sample(image, np.array([[2.0, 1, 9, 6]]), np.array([False]), points, np.ones(1))])
    given = list(echoed(iter([batch] * 20)))
    echoes = [each for each in given if each is not batch]
    assert len(given) - len(echoes) == 20
    assert batch.boxes.tolist() == [[2, 1, 9, 6]]
    assert echoes[0].boxes.tolist() == [[11, 1, 18, 6]]
    assert echoes[0].images[0, 1:6, 11:18].all()
    assert echoes[0].landmarks.tolist() == [[[13, 2], [17, 2], [15, 3], [14, 5], [16, 5]]]
