"""Zones for a backend that plans its own looks: it is shown only the part of each frame that holds them."""

from collections.abc import Sequence

from trtface.backends.base import Backend, VideoState
from trtface.detections import Detections
from trtface.geometry.passes import Rectangle, Size, enclosing, window
from trtface.pixels import Pixels


class Windowed:
    def __init__(self, inner: Backend, zones: Sequence[Rectangle], largest_face: float) -> None:
        self._inner, self._zone, self._margin = inner, enclosing(zones), largest_face / 2
        self.name, self.precision, self.stopwatch = inner.name, inner.precision, inner.stopwatch
        self.batch, self.lanes = inner.batch, inner.lanes

    def __call__(self, frames: Sequence[Pixels], videos: Sequence[VideoState | None] = ()) -> list[Detections]:
        parts = [frame.part(window(self._zone, self._margin, frame.size)) for frame in frames]
        found = self._inner([Pixels.of(image) for image, _ in parts], videos)
        return [faces.shifted(*corner) for faces, (_, corner) in zip(found, parts, strict=True)]

    def start_video(self) -> VideoState | None:
        return self._inner.start_video()

    def expect(self, size: Size) -> None:
        x1, y1, x2, y2 = window(self._zone, self._margin, size)
        self._inner.expect((x2 - x1, y2 - y1))

    def close(self) -> None:
        self._inner.close()
