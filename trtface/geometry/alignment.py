"""Turning and scaling a face so that its five landmarks lie on ArcFace's template.

Points are complex numbers, x + iy, so that a turn with a change of scale is one multiplication.
"""

import math

import cv2
import numpy as np

from trtface.errors import TrtfaceError
from trtface.geometry.passes import Rectangle

ALIGNED_SIDE = 112
# As InsightFace publishes it, in python-package/insightface/utils/face_align.py.
_TEMPLATE = np.array(
    [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
)
_MIDDLE = complex(_TEMPLATE.mean())
_SHAPE = _TEMPLATE - _MIDDLE
_SPREAD = float((abs(_SHAPE) ** 2).sum())
_TINY = 1e-9


def no_landmarks_error() -> TrtfaceError:
    return TrtfaceError(
        "Aligning needs five landmarks for each face, and this model or search gives none.",
        "Use the bundled model, SCRFD or YuNet, and not the cascade oracle.",
    )


def aligned(image: np.ndarray, landmarks: np.ndarray, side: int = ALIGNED_SIDE) -> np.ndarray:
    """One face. What lies beyond the picture is black."""
    turn, shift = (each * side / ALIGNED_SIDE for each in _fit(landmarks))
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return cv2.warpAffine(image, matrix, (side, side))


def footprint(landmarks: np.ndarray) -> Rectangle:
    """The part of the picture that aligning this face reads."""
    turn, shift = _fit(landmarks)
    corners = [(ALIGNED_SIDE * corner - shift) / turn for corner in (0, 1, 1j, 1 + 1j)]
    across, down = [corner.real for corner in corners], [corner.imag for corner in corners]
    return min(across) - 1, min(down) - 1, max(across) + 2, max(down) + 2


def misfits(landmarks: np.ndarray) -> np.ndarray:
    """For each face, the share of its shape that the template cannot explain: 0 if frontal, about 0.4 in profile."""
    points = _complex(landmarks)
    shapes = points - points.sum(axis=1, keepdims=True) / len(_SHAPE)
    return 1 - abs(shapes @ _SHAPE.conj()) ** 2 / (_SPREAD * (abs(shapes) ** 2).sum(axis=1) + _TINY)


def _fit(landmarks: np.ndarray) -> tuple[complex, complex]:
    """The least-squares solution of `turn * landmarks + shift = template`."""
    points = _complex(landmarks)
    middle = complex(points.sum()) / len(points)
    shape = points - middle
    turn = complex(np.vdot(shape, _SHAPE)) / (np.vdot(shape, shape).real + _TINY)
    if not _TINY < abs(turn) < math.inf:  # the points coincide, so they say only where the face is
        turn = 1
    return turn, _MIDDLE - turn * middle


def _complex(landmarks: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(landmarks, np.float64).view(np.complex128)[..., 0]
