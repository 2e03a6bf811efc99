"""Steady ids for faces in a video: each is expected where its speed would take it.

It is plain Python: for the few faces of a usual frame, NumPy's calls would cost ten times as much.
"""

import math
from bisect import bisect
from dataclasses import dataclass, replace

import numpy as np

from trtface.detections import Detections

MOST_MISSED_FRAMES = 15  # for which a face that is missed keeps its id
_REACH = 1.2  # how far from its expected place a face may be, in face sizes
_MOST_GROWTH = 0.7  # the logarithm of its change in size
_PLACE_GAIN, _SPEED_GAIN = 0.6, 0.2


@dataclass
class _Track:
    id: int
    place: complex  # x + iy
    size: float
    speed: complex = 0
    sightings: int = 1
    waited: int = 0  # frames taken since the last sighting

    def correct(self, place: complex, size: float, elapsed: int) -> None:
        # Until the gains are reached, this is a plain fit through all sightings.
        self.sightings = count = self.sightings + 1
        surprise = place - self.place
        self.place += max(_PLACE_GAIN, 2 * (2 * count - 1) / (count * (count + 1))) * surprise
        self.speed += max(_SPEED_GAIN, 6 / (count * (count + 1))) * surprise / (elapsed * self.waited)
        self.size, self.waited = (self.size + size) / 2, 0


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._next_id, self._index = 0, 0

    def __call__(self, found: Detections, index: int) -> Detections:
        """The faces of the frame with this number, with their ids."""
        boxes = found.boxes
        elapsed, self._index = max(index - self._index, 1), index
        faces = [(complex(x1 + x2, y1 + y2) / 2, math.sqrt((x2 - x1) * (y2 - y1))) for x1, y1, x2, y2 in boxes.tolist()]
        for track in self._tracks:
            track.place += elapsed * track.speed
            track.waited += 1
        ids = [-1] * len(faces)
        for _, which, face in sorted(self._candidates(faces)):
            if (track := self._tracks[which]).waited and ids[face] < 0:
                track.correct(*faces[face], elapsed)
                ids[face] = track.id
        self._tracks = [track for track in self._tracks if track.waited <= MOST_MISSED_FRAMES]
        for face, (place, size) in enumerate(faces):
            if ids[face] < 0:
                ids[face], self._next_id = self._next_id, self._next_id + 1
                self._tracks.append(_Track(ids[face], place, size))
        return replace(found, ids=np.array(ids, np.int64))

    def _candidates(self, faces: list[tuple[complex, float]]) -> list[tuple[float, int, int]]:
        """The cost, track and face of each pair that is possible."""
        across = sorted((place.real, face) for face, (place, _) in enumerate(faces))
        pairs = []
        for which, track in enumerate(self._tracks):
            start, end = (bisect(across, (track.place.real + sign * _REACH * track.size, 0)) for sign in (-1, 1))
            for _, face in across[start:end]:
                place, size = faces[face]
                distance = abs(place - track.place) / track.size
                if distance < _REACH and (growth := abs(math.log(size / track.size))) < _MOST_GROWTH:
                    pairs.append((distance + growth + 0.01 * track.waited, which, face))
        return pairs
