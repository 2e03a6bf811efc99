"""What the bundled model copes with, at default settings."""

import cv2
import numpy as np
import pytest

from tests.support import GROUP, GROUP_BOXES, GROUP_LANDMARKS, PORTRAIT, PORTRAIT_FACE, assert_finds
from trtface.constants import BUNDLED
from trtface.geometry.boxes import iou, sides
from trtface.measure.landmarks import relative_errors


def masked(image):
    return cv2.ellipse(image, (224, 148), (42, 28), 0, 0, 360, (235, 205, 160), cv2.FILLED)


def tilted(degrees):
    return lambda image: cv2.warpAffine(image, cv2.getRotationMatrix2D((225, 118), degrees, 1), (512, 512))


CHANGES = {
    "dim": lambda image: image // 5,
    "blurred": lambda image: cv2.GaussianBlur(image, (0, 0), 4),
    "masked": masked,
    "tilted left": tilted(30),
    "tilted right": tilted(-30),
}


@pytest.mark.parametrize("change", CHANGES)
def test_hard_conditions(detector, change):
    assert_finds(detector(CHANGES[change](cv2.imread(str(PORTRAIT)))), PORTRAIT_FACE, 0.5)


def test_faces_of_12_pixels_in_a_vga_crowd(detector):
    boxes = detector(GROUP).boxes
    scale = 12 / float(np.median(sides(boxes).mean(axis=1)))
    small = cv2.resize(cv2.imread(str(GROUP)), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frame = np.pad(small, ((0, 480 - small.shape[0]), (0, 640 - small.shape[1]), (0, 0)))
    assert (iou(boxes * scale, detector(frame).boxes).max(axis=1) > 0.4).mean() > 0.85


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_face_on_its_side_or_upside_down(detector, turns):
    faces = detector(np.rot90(cv2.imread(str(PORTRAIT)), turns).copy())
    assert_finds(faces.turned(-turns, (512, 512)), PORTRAIT_FACE, 0.5)


def test_its_landmarks_are_near_its_teachers(detector):
    faces = detector(GROUP)
    same = iou(GROUP_BOXES.astype(np.float32), faces.boxes).argmax(axis=1)
    errors = relative_errors(faces.landmarks[same], GROUP_LANDMARKS)
    assert errors.mean() < 0.13
    assert errors.max() < 0.3


def test_the_bundled_files_stay_under_5_mb():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 5_000_000
