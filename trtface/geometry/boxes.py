"""Arithmetic on boxes, which are rows of x1, y1, x2, y2."""

from dataclasses import replace

import numpy as np

from trtface.detections import Detections

_BLOCK = 128  # boxes compared at once, so that memory does not grow with the square of their number


def sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def from_xywh(xywh: np.ndarray) -> np.ndarray:
    return np.hstack([xywh[:, :2], xywh[:, :2] + np.maximum(xywh[:, 2:], 0)])


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2], sides(boxes)])


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The matrix of overlaps (len(a), len(b))."""
    shared, union = _shared_and_union(_columns(a)[:, :, None], _columns(b)[:, None])
    return shared / np.maximum(union, 1e-12)


def grown(boxes: np.ndarray, margin: float = 1) -> np.ndarray:
    """Boxes as older tools see them, with the last row and column of pixels counted in."""
    return boxes + np.array([0, 0, margin, margin], boxes.dtype)


def nms(boxes: np.ndarray, threshold: float, limit: int) -> np.ndarray:
    """Greedy suppression of boxes that come best first. Gives the indices of at most `limit`."""
    columns, kept, count = _columns(boxes), np.empty(min(limit, len(boxes)), np.intp), 0
    for start in range(0, len(boxes), _BLOCK):
        block, numbers = columns[:, start : start + _BLOCK], np.arange(start, min(start + _BLOCK, len(boxes)))
        if count:
            numbers = numbers[_unsuppressed(block, columns.take(kept[:count], axis=1), threshold)]
            block = columns.take(numbers, axis=1)
        # Rows as Python integers: the greedy walk then costs no NumPy call a box.
        rows = np.packbits(_overlaps(block[:, :, None], block[:, None], threshold), axis=1, bitorder="little").tobytes()
        waiting, width = (1 << len(numbers)) - 1, (len(numbers) + 7) // 8
        while waiting and count < limit:
            best = (waiting & -waiting).bit_length() - 1
            kept[count], count = numbers[best], count + 1
            waiting &= (waiting - 1) & ~int.from_bytes(rows[best * width : (best + 1) * width], "little")
        if count == limit:
            break
    return kept[:count]


def vote(faces: Detections, threshold: float) -> Detections:
    """S3FD's box voting, on boxes that come best first.

    Each group becomes its score-weighted mean with its best score. A box that nothing seconds is dropped.
    """
    boxes, scores, voted, leaders = faces.boxes, faces.scores, [], []
    waiting, inclusive = np.arange(len(boxes)), grown(boxes)
    while len(waiting):
        near = iou(inclusive[waiting[:1]], inclusive[waiting])[0] >= threshold
        near[0] = True
        group, waiting = waiting[near], waiting[~near]
        if len(group) > 1:
            voted.append(np.average(boxes[group], axis=0, weights=scores[group] + 1e-12))
            leaders.append(group[0])
    return replace(faces[np.array(leaders, np.intp)], boxes=np.array(voted, np.float32).reshape(-1, 4))


def _columns(boxes: np.ndarray) -> np.ndarray:
    """A row for each coordinate, which is what the helpers below take."""
    return np.ascontiguousarray(boxes.T)


def _unsuppressed(block: np.ndarray, kept: np.ndarray, threshold: float) -> np.ndarray:
    """In a crowd few pairs touch, and finding those is far quicker than measuring all."""
    touching = (block[0, :, None] < kept[2]) & (block[2, :, None] > kept[0])
    touching &= (block[1, :, None] < kept[3]) & (block[3, :, None] > kept[1])
    own, other = np.divmod(touching.ravel().nonzero()[0], kept.shape[1])
    free = np.ones(block.shape[1], bool)
    free[own[_overlaps(block.take(own, axis=1), kept.take(other, axis=1), threshold)]] = False
    return free


def _overlaps(a: np.ndarray, b: np.ndarray, threshold: float) -> np.ndarray:
    shared, union = _shared_and_union(a, b)
    return shared > threshold * union


def _shared_and_union(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    common = np.minimum(first[2:], second[2:])
    common -= np.maximum(first[:2], second[:2])
    np.maximum(common, 0, out=common)
    shared, one, other = common[0] * common[1], first[2:] - first[:2], second[2:] - second[:2]
    return shared, one[0] * one[1] + other[0] * other[1] - shared
