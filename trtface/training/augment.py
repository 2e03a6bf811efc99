"""Changes to a crop that leave its faces faces."""

import cv2
import numpy as np

from trtface.detections import MIRRORED_LANDMARKS

_LUMA = np.array([0.114, 0.587, 0.299])
_RED_DIFFERENCE = np.array([[-0.081, -0.419, 0.5]])  # YCbCr's Cr, which is above 10 for skin of any tone
_LEVELS = np.arange(256)


def recolour(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Saturation, white balance, contrast and brightness, as one matrix; and now and then a darker tone."""
    draw = rng.random()
    if draw < 0.14:
        image = _darken_skin(image, rng.uniform(0.25, 0.65))
    elif draw < 0.22:
        image = cv2.LUT(image, (255 * (_LEVELS / 255) ** rng.uniform(1.2, 2)).astype(np.uint8))
    saturation = 0 if rng.random() < 0.1 else rng.uniform(0.6, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) * _LUMA
    balance = np.exp(rng.normal(0, 0.06 if saturation else 0, (3, 1)))
    contrast = np.exp(rng.normal(0, 0.2))
    exposure = rng.uniform(0.2, 0.6) if rng.random() < 0.08 else 1
    offset = np.full(3, 110 * (1 - contrast) + rng.normal(0, 16))
    return cv2.transform(image, exposure * np.column_stack([contrast * balance * mix, offset]))


def _darken_skin(image: np.ndarray, by: float) -> np.ndarray:
    """It goes by colour and not by the labels, or a dark patch would give a face away."""
    gains = (255 * (1 - by * np.clip((_LEVELS - 2) / 10, 0, 1))).astype(np.uint8)
    gain = cv2.LUT(cv2.blur(cv2.transform(image, _RED_DIFFERENCE), (3, 3)), gains)
    return cv2.multiply(image, cv2.cvtColor(gain, cv2.COLOR_GRAY2BGR), scale=1 / 255)


def distort_colours(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """SSD's photometric distortions: brightness, contrast, saturation and hue, each half of the time."""
    chosen = np.where(rng.random(4) < 0.5, rng.uniform((-32, 0.5, 0.5, -18), (32, 1.5, 1.5, 18)), (0, 1, 1, 0))
    brightness, contrast, saturation, hue = chosen
    about_grey = cv2.Rodrigues(np.full(3, np.radians(hue) / np.sqrt(3)))[0]
    mix = about_grey @ (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    return cv2.transform(image, contrast * np.column_stack([mix, np.full(3, brightness)]))


def degrade(image: np.ndarray, face_side: float, rng: np.random.Generator) -> np.ndarray:
    """Now and then, what a cheap camera does: blur, noise or compression."""
    draw = rng.random()
    if draw < 0.08:
        return cv2.GaussianBlur(image, (0, 0), min(0.3 + rng.uniform(0, 0.04) * face_side, 4))
    if draw < 0.12:
        noise = rng.integers(-12, 13, (*image.shape[:2], 1), np.int16)
        return (image + noise).clip(0, 255).astype(np.uint8)
    if draw < 0.18:
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 70))])[1]
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return image


def occlude(image: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> None:
    """Cover a part of a few of the larger faces, as a mask or a hand would."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    for index in np.flatnonzero((sizes.min(axis=1) > 20) & (rng.random(len(boxes)) < 0.08)):
        centre = boxes[index, :2] + sizes[index] * rng.uniform((0.2, 0.6), (0.8, 0.95))
        axes = sizes[index] * rng.uniform((0.5, 0.3), (1.0, 0.55))
        colour = (rng.uniform(0, 255) + rng.normal(0, 30, 3)).tolist()
        cv2.ellipse(image, (centre.tolist(), axes.tolist(), rng.uniform(-25, 25)), colour, cv2.FILLED)


def warp_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """A face is nearly an ellipse, so its box is the turned ellipse's and not the turned corners'."""
    centre = (boxes[:, :2] + boxes[:, 2:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    half = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ (matrix[:, :2] ** 2).T)
    return np.hstack([centre - half, centre + half])


def warp_landmarks(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[:, MIRRORED_LANDMARKS] if matrix[0, 0] * matrix[1, 1] < matrix[0, 1] * matrix[1, 0] else moved
