"""Test photos, and what is known of them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from trtface.constants import BUNDLED_PHOTO
from trtface.geometry.boxes import iou

ROOT = Path(__file__).parents[1]
PORTRAIT, NO_FACE, GROUP = ROOT / "tests/photos/astronaut.jpg", ROOT / "tests/photos/coffee.jpg", BUNDLED_PHOTO
PORTRAIT_FACE = np.array([[180.0, 60, 270, 175]])  # model-labelled
_GROUP_LABELS = np.loadtxt(ROOT / "tests/photos/solvay-1927.txt")
GROUP_BOXES, GROUP_LANDMARKS = _GROUP_LABELS[:, :4], _GROUP_LABELS[:, 4:].reshape(-1, 5, 2)
PORTRAIT_POINTS = np.array([[205.0, 100], [248, 102], [224, 129], [201, 139], [247, 141]])  # model-labelled
GROUP_FACES = 29


def assert_finds(faces, boxes, least_iou=0.6):
    assert len(faces) == len(boxes) > 0
    assert iou(np.asarray(boxes, np.float32), faces.boxes).max(axis=1).min() >= least_iou


def lacking(what):
    """CI must run everything; a contributor's machine may lack a tool."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def python(*arguments, **settings):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=300, **settings)
