"""Steady ids for faces in a video: each is expected where its speed would take it."""

import numpy as np

from trtface.geometry.boxes import sides

PATIENCE = 15  # frames for which a face that is missed keeps its id
_REACH = 1.2  # how far from its expected place a face may be, in face sizes
_MOST_GROWTH = 0.7  # the logarithm of its change in size
_PLACE_GAIN, _SPEED_GAIN = 0.6, 0.2


class Tracker:
    def __init__(self) -> None:
        self._tracks = np.zeros((0, 8))  # centre x, y; speed x, y; size; id; sightings; frames since the last
        self._next_id, self._index = 0, 0

    def __call__(self, boxes: np.ndarray, index: int) -> np.ndarray:
        """The ids of the boxes in the frame with this number."""
        elapsed, self._index = max(index - self._index, 1), index
        tracks = self._tracks
        tracks[:, :2] += elapsed * tracks[:, 2:4]
        tracks[:, 7] += 1
        centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, np.sqrt(sides(boxes).prod(axis=1))
        rows, columns = _pair(tracks, centres, sizes)

        # Until the gains are reached, a plain fit through all sightings.
        seen, surprise = tracks[rows, 6:7] + 1, centres[columns] - tracks[rows, :2]
        tracks[rows, :2] += np.maximum(_PLACE_GAIN, 2 * (2 * seen - 1) / (seen * (seen + 1))) * surprise
        tracks[rows, 2:4] += np.maximum(_SPEED_GAIN, 6 / (seen * (seen + 1))) * surprise / (elapsed * tracks[rows, 7:])
        tracks[rows, 4] += 0.5 * (sizes[columns] - tracks[rows, 4])
        tracks[rows, 6:] = np.column_stack([seen, np.zeros(len(rows))])

        ids = np.full(len(boxes), -1, np.int64)
        ids[columns] = tracks[rows, 5]
        new = np.flatnonzero(ids < 0)
        ids[new] = self._next_id + np.arange(len(new))
        self._next_id += len(new)
        born = np.zeros((len(new), 8))
        born[:, :2], born[:, 4], born[:, 5], born[:, 6] = centres[new], sizes[new], ids[new], 1
        self._tracks = np.concatenate([tracks[tracks[:, 7] <= PATIENCE], born])
        return ids


def _pair(tracks: np.ndarray, centres: np.ndarray, sizes: np.ndarray) -> tuple[list[int], list[int]]:
    """Tracks and faces, the closest pairs first."""
    distance = np.hypot(tracks[:, :1] - centres[:, 0], tracks[:, 1:2] - centres[:, 1]) / tracks[:, 4:5]
    rows, columns = (distance < _REACH).nonzero()
    growth = abs(np.log(sizes[columns] / tracks[rows, 4]))
    order = np.argsort(distance[rows, columns] + growth + 0.01 * tracks[rows, 7], kind="stable")
    order = order[growth[order] < _MOST_GROWTH]
    pairs: dict[int, int] = {}
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return list(pairs), list(pairs.values())
