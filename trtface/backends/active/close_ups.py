"""Laying close-ups of candidates side by side, so that one call of the oracle answers for them all."""

import numpy as np

from trtface.backends.active.candidates import longer_sides
from trtface.backends.active.poses import Poses
from trtface.backends.active.questions import View
from trtface.geometry.boxes import centres
from trtface.geometry.passes import Size

_STEP = 16  # a close-up's side is a multiple of this


def sides_to_show(boxes: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    """A face whose box is in doubt may be larger, or have moved."""
    return longer_sides(boxes) * (1 + doubts / 2)


def scales_for(sides: np.ndarray, poses: Poses) -> np.ndarray:
    """A small face is shown as the dense pass sees it, and a large one no larger than it need be."""
    return np.minimum(poses.sight.close_up / np.maximum(sides, 1), poses.finest)


def slots_for(sides: np.ndarray, poses: Poses) -> np.ndarray:
    """The side of each close-up on the canvas."""
    shown = np.minimum(sides * poses.finest, poses.sight.close_up)
    return np.maximum(np.ceil((shown + 1.5 * poses.sight.margin) / _STEP), 3).astype(np.intp) * _STEP


def lay_out(boxes: np.ndarray, sides: np.ndarray, canvas: Size, poses: Poses) -> dict[int, View]:
    """In rows from the largest. Gives a view for each box that there is room for, by its number."""
    slots, scales, places = slots_for(sides, poses).tolist(), scales_for(sides, poses).tolist(), centres(boxes).tolist()
    views, x, y, next_row = {}, 0, 0, 0
    for number in sorted(range(len(slots)), key=lambda each: -slots[each]):
        slot = slots[number]
        left, top = (x, y) if x + slot <= canvas[0] else (0, next_row)
        if top + slot <= canvas[1]:
            (across, down), scale = places[number], scales[number]
            views[number] = View.around(across, down, scale, (slot, slot), poses.size, corner=(left, top))
            x, y, next_row = left + slot, top, max(next_row, top + slot)
    return views
