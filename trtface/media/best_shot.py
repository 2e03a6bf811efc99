"""The best picture of a face so far, by its size, frontality, score and sharpness."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from trtface.detections import Detections
from trtface.geometry.alignment import aligned, footprint, misfits
from trtface.geometry.passes import Rectangle, Size, resize, scale_size, scale_to_fit, size_of
from trtface.media.frame import Frame

# Each part of the quality runs from 0 to 1, and is a half at these values.
_HALF_SIZE = 80  # pixels
_HALF_MISFIT = 0.1
_HALF_DETAIL = 0.5
_CUT_OFF = 0.5  # what is left of the quality of a face that touches the picture's edge
_LEAST_GAIN = 1.02  # a shot that is hardly better is not worth copying
_SAMPLE = (64, 64)  # sharpness is judged at one size, so that near and far faces compare
_MARGIN = 0.25  # of the box's longer side, added all round
_LARGEST = (512, 512)


@dataclass(slots=True)
class BestShot:
    box: Rectangle = (0, 0, 0, 0)
    score: float = 0
    quality: float = -1
    image: np.ndarray | None = None

    def could_lose_to(self, promise: float) -> bool:
        return promise > _LEAST_GAIN * self.quality

    def consider(self, frame: Frame, faces: Detections, row: int, promise: float, pictured: bool, align: bool) -> None:
        """Unless it is `pictured`, no pixel is read, and only the box of the best sighting is kept."""
        box = tuple(faces.boxes[row].tolist())
        quality = promise * _sharpness(frame, box) if pictured else promise
        if self.could_lose_to(quality):
            if pictured and align and faces.landmarks is not None:
                part, corner = frame.part(footprint(faces.landmarks[row]))
                self.image = aligned(part, faces.landmarks[row] - corner)
            elif pictured:
                self.image = _with_margin(frame, box)
            self.box, self.score, self.quality = box, float(faces.scores[row]), quality


def promises(faces: Detections, size: Size) -> list[float]:
    """The quality that each face would have if it were perfectly sharp. This reads no pixel."""
    weights = faces.scores if faces.landmarks is None else faces.scores / (1 + misfits(faces.landmarks) / _HALF_MISFIT)
    right, bottom, found = size[0] - 1, size[1] - 1, []
    for (x1, y1, x2, y2), weight in zip(faces.boxes.tolist(), weights.tolist(), strict=True):
        side, whole = math.sqrt((x2 - x1) * (y2 - y1)), x1 >= 1 and y1 >= 1 and x2 <= right and y2 <= bottom
        found.append(weight * side / (side + _HALF_SIZE) * (1 if whole else _CUT_OFF))
    return found


def _sharpness(frame: Frame, box: Rectangle) -> float:
    """Fine detail as a share of all contrast, so that the light does not matter."""
    inner, _ = frame.part(_grown(box, -0.1 * min(box[2] - box[0], box[3] - box[1])))
    grey = cv2.cvtColor(cv2.resize(inner, _SAMPLE), cv2.COLOR_BGR2GRAY)
    detail = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item() / (cv2.meanStdDev(grey)[1].item() + 4)
    return detail / (detail + _HALF_DETAIL)


def _with_margin(frame: Frame, box: Rectangle) -> np.ndarray:
    """A copy, since a view would keep its whole frame in memory."""
    part, _ = frame.part(_grown(box, _MARGIN * max(box[2] - box[0], box[3] - box[1])))
    return resize(part, scale_size(size_of(part), scale_to_fit(size_of(part), _LARGEST))).copy()


def _grown(box: Rectangle, margin: float) -> Rectangle:
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin
