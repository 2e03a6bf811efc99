"""Laying close-ups of candidates side by side, so that one call of the oracle answers for them all."""

import numpy as np

from trtface.backends.active.answers import CLOSE_UP_SIDES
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
    slots = np.ceil((shown + 1.5 * poses.sight.margin) / _STEP).astype(np.intp) * _STEP
    return np.maximum(slots, poses.sight.answers.least_close_up)


def lay_out(boxes: np.ndarray, sides: np.ndarray, canvas: Size, poses: Poses) -> dict[int, View]:
    """A view for each box that there is room for, by its number."""
    slots, scales, places = slots_for(sides, poses).tolist(), scales_for(sides, poses).tolist(), centres(boxes).tolist()
    corners = _in_rows(slots, canvas)
    # Spare room shows more round each face, which brings the network's answer nearer to the dense pass's.
    for least in range(min(slots) + _STEP, CLOSE_UP_SIDES[-1] + 1, _STEP) if poses.sight.skims else ():
        wider = [max(slot, least) for slot in slots]
        if (moved := _in_rows(wider, canvas)).keys() != corners.keys():
            break
        slots, corners = wider, moved
    return {
        number: View.around(
            places[number][0], places[number][1], scales[number], (slots[number], slots[number]), poses.size, corner
        )
        for number, corner in corners.items()
    }


def _in_rows(slots: list[int], canvas: Size) -> dict[int, tuple[int, int]]:
    """The corner of each square that fits, from the largest."""
    corners, x, y, next_row = {}, 0, 0, 0
    for number in sorted(range(len(slots)), key=lambda each: -slots[each]):
        slot = slots[number]
        left, top = (x, y) if x + slot <= canvas[0] else (0, next_row)
        if top + slot <= canvas[1]:
            corners[number] = left, top
            x, y, next_row = left + slot, top, max(next_row, top + slot)
    return corners
