"""The part of the posterior that has been seen: boxes, each with a belief about the dense pass's score for it."""

from dataclasses import dataclass

import numpy as np

from trtface.detections import Detections

PATCH = 16  # the side of the small grey picture by which a video follows a face
NOTES = np.dtype(
    [
        ("expected", np.float32),  # the score that the dense pass would give
        ("spread", np.float32),  # the standard deviation of that, when it was last looked at
        ("drift", np.float32),  # the variance that has been added since
        ("doubt", np.float32),  # the chance that the box is not on the face at all
        ("stake", np.float32),  # the errors that a close-up is expected to put right
        ("changed", np.float32),  # the share of its pixels, summed since it was last followed
        ("fresh", np.bool_),  # found in this frame
        ("velocity", np.float32, 2),  # pixels a frame
        ("patch", np.uint8, (PATCH, PATCH)),
    ],
    align=True,
)
MOST_DOUBT = 0.5  # of a face that is reported
_TOLERANCE = 0.15  # a score this near the threshold is right on either side of it
_LOGISTIC = 1.7  # makes the logistic curve as wide as the normal one


@dataclass(frozen=True, eq=False)
class Candidates:
    faces: Detections
    notes: np.ndarray  # of NOTES, one for each

    @staticmethod
    def of(faces: Detections) -> "Candidates":
        notes = np.zeros(len(faces), NOTES)
        notes["expected"], notes["fresh"] = faces.scores, True
        return Candidates(faces, notes)

    def __len__(self) -> int:
        return len(self.notes)

    def __getitem__(self, rows: np.ndarray) -> "Candidates":
        return Candidates(self.faces[rows], self.notes.take(rows))

    def __add__(self, other: "Candidates") -> "Candidates":
        if not (len(self) and len(other)):
            return other if len(other) else self
        notes = np.frombuffer(bytearray(self.notes) + bytearray(other.notes), NOTES)  # NumPy joins records slowly
        return Candidates(Detections.concatenate([self.faces, other.faces]), notes)

    def uncertainty(self) -> np.ndarray:
        """The standard deviation of each expected score, now."""
        return np.sqrt(np.square(self.notes["spread"]) + self.notes["drift"])

    def reported(self, threshold: float) -> np.ndarray:
        return (self.faces.scores >= threshold) & (self.notes["doubt"] < MOST_DOUBT)

    def risk(self, threshold: float) -> np.ndarray:
        """The chance that each is on the wrong side of the threshold."""
        lead = (self.notes["expected"] - threshold) * np.copysign(1, self.faces.scores - threshold)
        return 0.5 - 0.5 * np.tanh((lead + _TOLERANCE) * (_LOGISTIC / 2) / self.uncertainty())


def longer_sides(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
