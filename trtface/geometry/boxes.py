"""Arithmetic on boxes, which are rows of x1, y1, x2, y2."""

import numpy as np

_BLOCK = 128  # boxes compared at once, so that memory does not grow with the square of their number


def sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The matrix of overlaps (len(a), len(b))."""
    shared, union = _shared_and_union(a, b)
    return shared / np.maximum(union, 1e-12)


def grown(boxes: np.ndarray, margin: float = 1) -> np.ndarray:
    """Boxes as older tools see them, with the last row and column of pixels counted in."""
    return boxes + np.array([0, 0, margin, margin], boxes.dtype)


def nms(boxes: np.ndarray, threshold: float, limit: int) -> np.ndarray:
    """Greedy suppression of boxes that come best first. Gives the indices of at most `limit`."""
    kept: list[int] = []
    for start in range(0, len(boxes), _BLOCK):
        block, numbers = boxes[start : start + _BLOCK], np.arange(start, min(start + _BLOCK, len(boxes)))
        if kept:
            free = ~_overlaps(boxes[kept], block, threshold).any(axis=0)
            block, numbers = block[free], numbers[free]
        # Rows as Python integers: the greedy walk then costs no NumPy call a box.
        rows = np.packbits(_overlaps(block, block, threshold), axis=1, bitorder="little").tobytes()
        waiting, width = (1 << len(block)) - 1, (len(block) + 7) // 8
        while waiting and len(kept) < limit:
            best = (waiting & -waiting).bit_length() - 1
            kept.append(numbers[best])
            waiting &= (waiting - 1) & ~int.from_bytes(rows[best * width : (best + 1) * width], "little")
        if len(kept) == limit:
            break
    return np.array(kept, np.intp)


def vote(boxes: np.ndarray, scores: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """S3FD's box voting, on boxes that come best first.

    Each group becomes its score-weighted mean with its best score. A box that nothing seconds is dropped.
    """
    voted, leaders = [], []
    waiting, inclusive = np.arange(len(boxes)), grown(boxes)
    while len(waiting):
        near = iou(inclusive[waiting[:1]], inclusive[waiting])[0] >= threshold
        near[0] = True
        group, waiting = waiting[near], waiting[~near]
        if len(group) > 1:
            voted.append(np.average(boxes[group], axis=0, weights=scores[group] + 1e-12))
            leaders.append(group[0])
    return np.array(voted, np.float32).reshape(-1, 4), scores[leaders]


def _overlaps(a: np.ndarray, b: np.ndarray, threshold: float) -> np.ndarray:
    shared, union = _shared_and_union(a, b)
    return shared > threshold * union


def _shared_and_union(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.ascontiguousarray(a.T)[:, :, None], np.ascontiguousarray(b.T)[:, None]
    common = np.minimum(first[2:], second[2:])
    common -= np.maximum(first[:2], second[:2])
    np.maximum(common, 0, out=common)
    shared, one, other = common[0] * common[1], first[2:] - first[:2], second[2:] - second[:2]
    return shared, one[0] * one[1] + other[0] * other[1] - shared
