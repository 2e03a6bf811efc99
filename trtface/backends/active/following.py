"""A question about one known face, at a tenth of a close-up's cost: where is its picture now, and how alike is it?"""

import cv2
import numpy as np

from trtface.backends.active.candidates import PATCH

_REACH = 4  # pixels of a patch, each way
_SURROUNDINGS = 1.1  # a patch's side, in its box's


def patch_of(image: np.ndarray, box: list[float], reach: int = 0) -> np.ndarray:
    """The box in grey, PATCH pixels a side, with a border of `reach` more."""
    x1, y1, x2, y2 = box
    across, down, side = _SURROUNDINGS * (x2 - x1) / PATCH, _SURROUNDINGS * (y2 - y1) / PATCH, PATCH + 2 * reach
    way = np.array(
        [[across, 0, (x1 + x2 - 1 - (side - 1) * across) / 2], [0, down, (y1 + y2 - 1 - (side - 1) * down) / 2]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    colour = cv2.warpAffine(image, way, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)


def follow(image: np.ndarray, box: list[float], velocity: list[float], patch: np.ndarray) -> tuple[float, float, float]:
    """How far the face has moved across and down, and its correlation with the patch there."""
    (x1, y1, x2, y2), (across, down) = box, velocity
    around = patch_of(image, [x1 + across, y1 + down, x2 + across, y2 + down], _REACH)
    likeness = cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED)
    _, best, _, (column, row) = cv2.minMaxLoc(likeness)
    across += (_peak(likeness[row].tolist(), column) - _REACH) * _SURROUNDINGS * (x2 - x1) / PATCH
    down += (_peak(likeness[:, column].tolist(), row) - _REACH) * _SURROUNDINGS * (y2 - y1) / PATCH
    return across, down, best


def _peak(values: list[float], at: int) -> float:
    """Between the samples, by a parabola."""
    if not 0 < at < len(values) - 1:
        return at
    before, top, after = values[at - 1 : at + 2]
    return at + (after - before) / max(2 * (2 * top - before - after), 1e-6)
