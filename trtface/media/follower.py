"""From the boxes found in a video's frames to its faces: in their zones, with ids, smoothed, and with events."""

import time

from trtface.detections import Detections
from trtface.geometry.zones import Zones
from trtface.media.events import Visits
from trtface.media.frame import Frame
from trtface.media.smoothing import Smoother
from trtface.media.tracking import LONGEST_GAP, HidingTracker, Tracker


class Follower:
    def __init__(self, threshold: float, zones: Zones | None, visits: Visits | None, hiding: bool) -> None:
        self._tracker, self._smoother, self._zones, self._visits = Tracker(threshold), Smoother(), zones, visits
        self._hiding_tracker = HidingTracker() if hiding else None
        self._heard: float | None = None

    def __call__(self, frame: Frame, found: Detections) -> Detections:
        if self._hiding_tracker:
            frame.to_hide, found = self._hiding_tracker(found), self._in_zones(found)
        tracked = self._tracker(found, frame.time)
        faces = self._in_zones(self._smoother(tracked, frame.time, frame.pixels.size))  # smoothing moves a centre
        self._heard = frame.captured
        if self._visits:
            self._visits.end(self._tracker.ended)
            self._visits.add(frame, faces)
        return faces

    def wait(self) -> None:
        """No frame has come. A camera may never send another, and its last visitors must not wait for one."""
        if self._heard is not None and time.monotonic() - self._heard > LONGEST_GAP:
            self.close()

    def close(self) -> None:
        """Ends every track."""
        self._tracker.forget()
        if self._visits:
            self._visits.end_all()

    def _in_zones(self, faces: Detections) -> Detections:
        return self._zones.keep(faces) if self._zones else faces
