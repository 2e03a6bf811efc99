"""The latest of each source. Detection's thread writes it, and never waits for the server's, which reads it."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from trtface.detections import Detections
from trtface.media.events import Event
from trtface.media.frame import Frame, Origin
from trtface.media.hiding.regions import RegionsToHide

MOST_SHOTS = 24
_RECENT_FRAMES, _RECENT_SECONDS = 256, 5.0  # over which the rate and the delay are averaged

Clock = Callable[[], float]


class Hiding(NamedTuple):
    style: str
    clear_score: float  # from which a box is surely a face


class Latest(NamedTuple):
    frame: Frame
    faces: Detections
    to_hide: np.ndarray | None


class Feed:
    def __init__(self, source: Origin, timeout: float, hiding: Hiding | None, clock: Clock) -> None:
        self.name = source.name.encode(errors="replace").decode()  # a file's name need not be valid text
        self.latest: Latest | None = None
        self.frames = self.dropped = self.faces = self.tracks = 0
        self._timeout, self._clock = timeout, clock
        self.restart_timeout()
        self._regions = hiding and RegionsToHide(True, hiding.clear_score)
        self._recent: deque[tuple[float, float]] = deque(maxlen=_RECENT_FRAMES)  # each frame's arrival and delay

    def restart_timeout(self) -> None:
        self._heard = self._clock()

    def add(self, frame: Frame, faces: Detections) -> None:
        to_hide = None
        if self._regions:
            assert frame.to_hide is not None
            [(_, to_hide)] = self._regions.add(frame, frame.to_hide)
        self.latest, self._heard = Latest(frame, faces, to_hide), self._clock()
        self.frames, self.dropped, self.faces = self.frames + 1, frame.dropped, len(faces)
        self._recent.append((self._heard, frame.delay or 0))

    @property
    def state(self) -> str:
        if self._clock() - self._heard > self._timeout:
            return "stalled"
        return "live" if self.latest else "starting"

    def status(self) -> dict[str, Any]:
        now, state = self._clock(), self.state
        recent = [each for each in self._recent.copy() if now - each[0] < _RECENT_SECONDS and state == "live"]
        span = now - recent[0][0] if recent else 0
        return {
            "source": self.name,
            "state": state,
            "fps": round((len(recent) - 1) / span, 1) if span else 0,
            "delay_ms": round(1e3 * sum(delay for _, delay in recent) / len(recent), 1) if recent else None,
            "frames": self.frames,
            "dropped": self.dropped,
            "faces": self.faces if state == "live" else 0,
            "tracks": self.tracks,
        }


class Monitor:
    def __init__(
        self, sources: Sequence[Origin], timeout: float, hiding: Hiding | None = None, clock: Clock = time.monotonic
    ) -> None:
        """A source has stalled when no frame of it has been searched for `timeout` seconds."""
        self.hiding = hiding
        self.feeds = {source: Feed(source, timeout, hiding, clock) for source in sources}
        self.shots: dict[int, Event] = {}  # newest last; replaced and never changed, so that it is safe to read
        self._numbers = count()

    def start(self) -> None:
        """The minutes that an engine took to build are no source's stall."""
        for feed in self.feeds.values():
            feed.restart_timeout()

    def on_frame(self, frame: Frame, faces: Detections) -> None:
        self.feeds[frame.origin].add(frame, faces)

    def on_event(self, event: Event) -> None:
        self.feeds[event.origin].tracks += event.kind == "begin"
        if event.best_shot is not None and not self.hiding:
            self.shots = dict([*self.shots.items(), (next(self._numbers), event)][-MOST_SHOTS:])
