"""Steady ids for faces in a video: each is expected where its speed would take it.

It is plain Python: for the few faces of a usual frame, NumPy's calls would cost ten times as much. Places are complex
numbers, x + iy. Doubts are variances in squared face sizes, so that one set of constants suits near and far faces.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count, product
from typing import NamedTuple

import numpy as np

from trtface.detections import Detections
from trtface.media.assignment import Pair, assign

PATIENCE = 2.0  # seconds for which a face that is missed keeps its id
LONGEST_GAP = 5.0  # seconds between two frames, beyond which no id lasts
MOST_MISSED_FRAMES = 15  # for which hiding covers a face that is missed
_HIDING_RATE, _HIDING_REACH = 30, 1.2
_BOX_DOUBT = 0.15**2  # of a box's centre
_FIRST_SPEED_DOUBT = 4.0**2  # a walker covers about seven face sizes a second
_SPEED_DRIFT = 5.0  # what a second adds to the speed's doubt
_SIZE_DOUBT, _SIZE_DRIFT = 0.18**2, 0.03  # of the size's logarithm
_LEAST_REACH, _MOST_REACH = 1.0, 4.0  # how far from its expected place a face may be, in face sizes
_DEVIATIONS = 3.5  # the same, in standard deviations
_MOST_GROWTH = 0.8  # the logarithm of a face's change in size
_WEAK_REACH = 0.7  # a weak box proves little, so it counts only close to where a face is expected


class _Face(NamedTuple):
    place: complex
    size: float


@dataclass(slots=True)
class _Track:
    """A Kalman filter of steady motion. Both axes share one covariance, which leaves three numbers."""

    id: int
    place: complex
    size: float
    seen_at: float
    speed: complex = 0
    place_doubt: float = _BOX_DOUBT
    shared_doubt: float = 0
    speed_doubt: float = _FIRST_SPEED_DOUBT

    def predict(self, seconds: float) -> None:
        drift = _SPEED_DRIFT * seconds
        self.place += seconds * self.speed
        self.place_doubt += seconds * (2 * self.shared_doubt + seconds * (self.speed_doubt + drift / 3))
        self.shared_doubt += seconds * (self.speed_doubt + drift / 2)
        self.speed_doubt += drift

    def correct(self, face: _Face, now: float) -> None:
        doubt, surprise = self.place_doubt + _BOX_DOUBT, face.place - self.place
        self.place += self.place_doubt / doubt * surprise
        self.speed += self.shared_doubt / doubt * surprise
        self.speed_doubt -= self.shared_doubt**2 / doubt
        self.shared_doubt *= _BOX_DOUBT / doubt
        self.place_doubt *= _BOX_DOUBT / doubt
        self.size, self.seen_at = (self.size + face.size) / 2, now


class Tracker:
    """Boxes that score under `threshold` are weak: they keep a track alive, but start none and are not given back."""

    def __init__(self, threshold: float = 0, patience: float = PATIENCE, reach: float = _MOST_REACH) -> None:
        self._threshold, self._patience, self._reach = np.float32(threshold), patience, reach
        self._tracks: list[_Track] = []
        self._next_id, self._now = 0, 0.0
        self.ended: list[int] = []  # the ids that the last call gave up

    def __call__(self, found: Detections, now: float) -> Detections:
        """The faces of the frame at this many seconds, with their ids. They come best first."""
        self._advance(now)
        faces = [
            _Face(complex(x1 + x2, y1 + y2) / 2, math.sqrt((x2 - x1) * (y2 - y1)))
            for x1, y1, x2, y2 in found.boxes.tolist()
        ]
        clear = int(np.count_nonzero(found.scores >= self._threshold))
        ids = self._continue(self._tracks, faces[:clear], self._reach)
        if clear < len(faces):
            taken = set(ids.values())
            self._continue([track for track in self._tracks if track.id not in taken], faces[clear:], _WEAK_REACH)
            found = found[:clear]
        for number, face in enumerate(faces[:clear]):
            if number not in ids:
                ids[number], self._next_id = self._next_id, self._next_id + 1
                self._tracks.append(_Track(ids[number], *face, now))
        return replace(found, ids=np.array([ids[number] for number in range(clear)], np.int64))

    def forget(self) -> None:
        self._tracks = []

    def _advance(self, now: float) -> None:
        # However slow the source, the faces of the last frame are looked for in this one.
        oldest = max(min(now - self._patience, self._now), now - LONGEST_GAP)
        self.ended = [track.id for track in self._tracks if track.seen_at < oldest]
        self._tracks = [track for track in self._tracks if track.seen_at >= oldest]
        for track in self._tracks:
            track.predict(max(now - self._now, 0))
        self._now = now

    def _continue(self, tracks: list[_Track], faces: list[_Face], most_reach: float) -> dict[int, int]:
        """The id of each face, by its number, that continues one of these tracks."""
        if not (tracks and faces):
            return {}
        grid, pairs = _Grid(faces), list[Pair]()
        tracks = sorted(tracks, key=lambda track: track.place.real)  # rivals are then settled together
        for which, track in enumerate(tracks):
            doubt, size_doubt = track.place_doubt + _BOX_DOUBT, _SIZE_DOUBT + _SIZE_DRIFT * (self._now - track.seen_at)
            reach = min(max(_DEVIATIONS * math.sqrt(doubt), _LEAST_REACH), most_reach)
            for number in grid.near(track.place, reach * track.size):
                place, size = faces[number]
                distance = abs(place - track.place) / track.size
                if distance < reach and abs(growth := math.log(size / track.size)) < _MOST_GROWTH:
                    # The negative log-likelihood, whose last term favours a track that is sure of its place.
                    cost = (distance**2 / doubt + growth**2 / size_doubt) / 2 + math.log(doubt / _BOX_DOUBT)
                    pairs.append((which, number, cost))
        ids = {}
        for which, number in assign(pairs):
            tracks[which].correct(faces[number], self._now)
            ids[number] = tracks[which].id
        return ids


class HidingTracker:
    """Hiding counts in frames. It links only boxes that lie close, since each link spreads a patch along its path."""

    def __init__(self) -> None:
        self._tracker = Tracker(patience=(MOST_MISSED_FRAMES + 1.5) / _HIDING_RATE, reach=_HIDING_REACH)
        self._frames = count()

    def __call__(self, found: Detections) -> Detections:
        return self._tracker(found, next(self._frames) / _HIDING_RATE)


class _Grid:
    """Finds the faces near a place without looking at all of them, which keeps a crowd's cost linear."""

    def __init__(self, faces: list[_Face]) -> None:
        self._count, self._side = len(faces), 2 * sorted(face.size for face in faces)[len(faces) // 2]
        self._cells: dict[tuple[float, float], list[int]] = defaultdict(list)
        for number, (place, _) in enumerate(faces):
            self._cells[place.real // self._side, place.imag // self._side].append(number)

    def near(self, place: complex, distance: float) -> range | list[int]:
        """The numbers of all faces within this distance, and of some others."""
        if (2 * distance / self._side + 2) ** 2 > self._count:
            return range(self._count)
        across, down = (
            range(int((middle - distance) // self._side), int((middle + distance) // self._side) + 1)
            for middle in (place.real, place.imag)
        )
        return [number for cell in product(across, down) for number in self._cells.get(cell, ())]
