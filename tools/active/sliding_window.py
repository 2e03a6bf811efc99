"""The paper's baseline: the same oracle at every pixel and 13 sizes, from a random start."""

import cv2
import numpy as np
from numba import njit

from trtface.backends.active.paper.cascade import Cascade, Integrals, ScaledCascade, ask, confirm
from trtface.backends.active.paper.search import score_of
from trtface.constants import CASCADE_NMS_IOU
from trtface.geometry.boxes import nms


def sliding_window(
    cascade: Cascade, image: np.ndarray, sizes: np.ndarray, rng: np.random.Generator, stop_votes: int = 0, step: int = 1
) -> tuple[np.ndarray, int]:
    """Rows of a box and a score, and the oracle calls. With `stop_votes` it ends at the first face that has them."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    sums, squares = cv2.integral2(grey)
    integrals, faces = Integrals(sums.ravel(), squares.ravel(), grey.shape[1], grey.shape[0]), np.zeros((100_000, 4))
    count, calls = _slide(cascade.scaled(sizes, len(sums[0])), integrals, rng.random(), step, stop_votes, faces)
    centres, half, votes = faces[:count, :2], faces[:count, 2:3] / 2, faces[:count, 3]
    rows = np.column_stack([centres - half, centres + half, score_of(votes)])[np.argsort(-votes, kind="stable")]
    return rows[nms(rows[:, :4], CASCADE_NMS_IOU, len(rows))], calls


@njit
def _slide(cascade: ScaledCascade, image: Integrals, start: float, step: int, stop_votes: int, faces: np.ndarray):
    columns, rows, count, calls = image.width // step, image.height // step, 0, 0
    first = int(start * columns * rows)
    for place in range(first, first + columns * rows):
        x, y = place % columns * step, place // columns % rows * step
        for size in range(len(cascade.sizes)):
            answer = ask(cascade, image, x, y, size)
            calls += answer >= 0
            if answer == len(cascade.stages) and count < len(faces):
                calls += confirm(cascade, image, x, y, size, faces[count])
                if stop_votes == 0:
                    count += 1
                elif faces[0, 3] >= stop_votes:
                    return 1, calls
    return count, calls
