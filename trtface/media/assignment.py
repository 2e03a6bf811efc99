"""Matching tracks to faces at the least total cost."""

from collections import Counter
from itertools import groupby

import numpy as np

Pair = tuple[int, int, float]  # a track's number, a face's number, and the cost of matching them

_UNMATCHED_COST = 14.0  # of a track and a face that are both left alone, as a negative log-likelihood
_TRACKS_AT_ONCE = 64  # the solver's time is cubic, so a crowd is settled in strips


def assign(pairs: list[Pair]) -> list[tuple[int, int]]:
    """Chooses among pairs that come in order of their tracks. No track or face is used twice."""
    pairs = [pair for pair in pairs if pair[2] < _UNMATCHED_COST]
    tracks, faces = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
    chosen = [(track, face) for track, face, _ in pairs if tracks[track] == faces[face] == 1]
    contested = [pair for pair in pairs if tracks[pair[0]] > 1 or faces[pair[1]] > 1]
    taken: set[int] = set()
    for _, strip in groupby(contested, lambda pair: pair[0] // _TRACKS_AT_ONCE):
        chosen += (solved := _solve([pair for pair in strip if pair[1] not in taken]))
        taken.update(face for _, face in solved)
    return chosen


def _solve(pairs: list[Pair]) -> list[tuple[int, int]]:
    if not pairs:
        return []
    import lap  # late, because most runs never have two faces to tell apart

    tracks, faces = sorted({pair[0] for pair in pairs}), sorted({pair[1] for pair in pairs})
    rows, columns = ({number: index for index, number in enumerate(numbers)} for numbers in (tracks, faces))
    costs = np.full((len(tracks), len(faces)), 2 * _UNMATCHED_COST)
    for track, face, cost in pairs:
        costs[rows[track], columns[face]] = cost
    matches = lap.lapjv(costs, extend_cost=True, cost_limit=_UNMATCHED_COST, return_cost=False)[0].tolist()
    return [(track, faces[column]) for track, column in zip(tracks, matches, strict=True) if column >= 0]
