"""The questions: what share of a window's pixels are edges, read from integral images."""

import numpy as np
from numba import njit

from trtface.backends.active.paper.compiled import compiled
from trtface.backends.active.paper.poses import BINS, DIRECTIONS

_LEAST_STEP = 8  # grey levels


@njit(cache=True, nogil=True)
def edge_integrals(grey: np.ndarray) -> np.ndarray:
    """(height + 1, width + 1, 5). A pixel is an edge where its steepest difference is larger than the two next
    to it along that direction, which holds whatever the contrast."""
    height, width = grey.shape
    counts, row = np.zeros((height + 1, width + 1, DIRECTIONS), np.int32), np.zeros(DIRECTIONS, np.int32)
    for y in range(height):
        row[:] = 0
        for x in range(width):
            if 2 <= y < height - 2 and 2 <= x < width - 2:
                best, kind, down, across = 0, 0, 0, 0
                for index, (dy, dx, gain) in enumerate(((0, 1, 7), (1, 0, 7), (1, 1, 5), (1, -1, 5))):
                    step = gain * int(abs(np.int32(grey[y + dy, x + dx]) - np.int32(grey[y - dy, x - dx])))
                    if step > best:
                        best, kind, down, across = step, index + 1, dy, dx
                here, step = np.int32(grey[y, x]), best // (7 if kind < 3 else 5)
                ahead, behind = (
                    np.int32(grey[y + 2 * down, x + 2 * across]),
                    np.int32(grey[y - 2 * down, x - 2 * across]),
                )
                if step >= _LEAST_STEP and step >= abs(ahead - here) and step > abs(behind - here):
                    row[0] += 1
                    row[kind] += 1
            for kind in range(DIRECTIONS):
                counts[y + 1, x + 1, kind] = counts[y, x + 1, kind] + row[kind]
    return counts


@compiled
def window(x: int, y: int, level: int, family: int) -> tuple[int, int, int, int]:
    """What a question about the cell with this corner looks at."""
    side = 1 << level
    margin = family // DIRECTIONS * side // 2
    return x - margin, y - margin, x + side + margin, y + side + margin


@compiled
def proportion(counts: np.ndarray, x: int, y: int, level: int, family: int) -> float:
    x1, y1, x2, y2 = window(x, y, level, family)
    x1, y1, x2, y2 = max(x1, 0), max(y1, 0), min(x2, counts.shape[1] - 1), min(y2, counts.shape[0] - 1)
    kind = family % DIRECTIONS
    edges = counts[y2, x2, kind] - counts[y1, x2, kind] - counts[y2, x1, kind] + counts[y1, x1, kind]
    return edges / max((x2 - x1) * (y2 - y1), 1)


@compiled
def bin_of(share: float) -> int:
    """Proportions are mostly small, so the bins are finer there."""
    return min(int(np.sqrt(share) * BINS), BINS - 1)
