"""An event when a track begins, and another, with its best shot, when it ends."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trtface.detections import Detections
from trtface.geometry.passes import Rectangle
from trtface.media.best_shot import BestShot, promises
from trtface.media.frame import Frame, Origin

_LOOKS_A_FRAME = 4  # how many known faces have their pixels judged; in a crowd they take turns


@dataclass(frozen=True, eq=False)
class Event:
    kind: str  # "begin" or "end"
    origin: Origin
    id: int
    time: float  # of the first or the last sighting, in seconds since the source's first frame
    wall_time: float  # of the same sighting, as `time.time()` counts
    duration: float  # seconds from the first sighting to the last
    sightings: int
    box: Rectangle  # at the first sighting, or for "end" at the best
    score: float
    best_shot: np.ndarray | None = field(default=None, repr=False)  # uint8 BGR
    best_shot_path: Path | None = None  # where it was saved

    @property
    def source(self) -> str:
        """Its name, with any password hidden."""
        return self.origin.name


OnEvent = Callable[[Event], None]


@dataclass(frozen=True)
class Subscription:
    """Who is told of a stream's events, and what they are to carry."""

    on_event: OnEvent
    best_shots: bool = True
    align: bool = False


@dataclass(slots=True)
class _Visit:
    began: float
    best: BestShot
    seen_at: float
    wall_time: float
    looked_at: float
    sightings: int = 1


class Visits:
    """The open tracks of one video. Each holds one small picture, and no frame."""

    def __init__(self, origin: Origin, subscription: Subscription, least_score: float = 0) -> None:
        """A track has no events until it reaches `least_score`."""
        self._origin, self._subscription, self._least_score = origin, subscription, least_score
        self._open: dict[int, _Visit] = {}

    def add(self, frame: Frame, faces: Detections) -> None:
        if len(faces) == 0:
            return
        assert faces.ids is not None
        assert frame.wall_time is not None
        now, hopeful, new = frame.time, [], []
        for row, (face, promise) in enumerate(zip(faces.ids.tolist(), promises(faces, frame.pixels.size), strict=True)):
            if visit := self._open.get(face):
                visit.seen_at, visit.wall_time, visit.sightings = now, frame.wall_time, visit.sightings + 1
                if visit.best.could_lose_to(promise):
                    hopeful.append((visit.looked_at, row, promise, visit))
            elif faces.scores[row] >= self._least_score:
                new.append((face, row, promise))
        for _, row, promise, visit in heapq.nsmallest(_LOOKS_A_FRAME, hopeful):
            self._look(visit, frame, faces, row, promise)
        for face, row, promise in new:
            self._look(visit := _Visit(now, BestShot(), now, frame.wall_time, now), frame, faces, row, promise)
            self._open[face] = visit
            self._subscription.on_event(self._event("begin", face))

    def end(self, ids: Iterable[int]) -> None:
        for face in ids:
            if face in self._open:
                self._subscription.on_event(self._event("end", face))
                del self._open[face]  # only now, so that a stop in the middle of saving does not lose the shot

    def end_all(self) -> None:
        self.end(list(self._open))

    def _look(self, visit: _Visit, frame: Frame, faces: Detections, row: int, promise: float) -> None:
        pictured = self._subscription.best_shots and not frame.pixels.device
        visit.best.consider(frame, faces, row, promise, pictured, self._subscription.align)
        visit.looked_at = frame.time

    def _event(self, kind: str, face: int) -> Event:
        visit = self._open[face]
        times = visit.seen_at, visit.wall_time, visit.seen_at - visit.began
        shot = visit.best.image if kind == "end" else None
        return Event(kind, self._origin, face, *times, visit.sightings, visit.best.box, visit.best.score, shot)
