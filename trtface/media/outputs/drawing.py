"""Drawing faces and zones on pictures."""

import cv2
import numpy as np

from trtface.detections import Detections
from trtface.geometry.zones import Zones

Colour = tuple[int, int, int]
GREEN, RED, BLUE, WHITE = (80, 220, 60), (60, 60, 255), (255, 170, 40), (255, 255, 255)


def draw_faces(image: np.ndarray, faces: Detections, colour: Colour = GREEN) -> None:
    """In place, with the landmarks, and the score or the track id, of each face that is large enough for them."""
    thickness = _thickness(image)
    labels = [f"{score:.2f}" for score in faces.scores] if faces.ids is None else [f"#{id}" for id in faces.ids]
    for (x1, y1, x2, y2), label in zip(faces.boxes.round().astype(int).tolist(), labels, strict=True):
        cv2.rectangle(image, (x1, y1), (x2, y2), colour, thickness)
        if x2 - x1 >= 12 * thickness:
            height = min((x2 - x1) / 3, 10 * thickness)
            draw_text(image, label, (x1, round(max(y1 - 2 * thickness, height))), height, colour)
    if faces.landmarks is not None:
        roomy = faces.boxes[:, 2] - faces.boxes[:, 0] >= 24 * thickness
        for point in faces.landmarks[roomy].reshape(-1, 2).round().astype(int).tolist():
            cv2.circle(image, point, thickness, colour, cv2.FILLED)


def draw_zones(image: np.ndarray, zones: Zones) -> None:
    cv2.polylines(
        image, [polygon.round().astype(np.int32) for polygon in zones.polygons], True, BLUE, _thickness(image)
    )


def draw_text(image: np.ndarray, text: str, corner: tuple[int, int], height: float, colour: Colour) -> None:
    weight = max(1, round(height / 12))
    cv2.putText(image, text, corner, cv2.FONT_HERSHEY_SIMPLEX, height / 22, colour, weight, cv2.LINE_AA)


def _thickness(image: np.ndarray) -> int:
    return max(1, round(max(image.shape) / 640))
