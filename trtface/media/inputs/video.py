"""Video files, through PyAV: every frame, upright, with its timestamp."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from trtface import images
from trtface.errors import TrtfaceError, hide_passwords
from trtface.media.frame import Frame
from trtface.media.inputs.converter import Converter
from trtface.media.inputs.packets import decode, is_broadcast, video_packets
from trtface.media.inputs.source import Frames, Source
from trtface.pixels import Pixels


class VideoFile(Source):
    path: Path

    def __init__(self, path: Path) -> None:
        self.name, self.path = str(path), path

    def length(self) -> int | None:
        with self.opened() as (container, stream):
            seconds = (container.duration or 0) / av.time_base
            return stream.frames or round(seconds * (stream.average_rate or 0)) or None

    def frames(self) -> Frames:
        with self.opened() as (container, stream):
            stream.codec_context.thread_type = "AUTO"
            clock, converter = Clock(self, stream), Converter()
            for packet in video_packets(container, stream, self.name):
                for decoded in decode(packet, skip_damage=is_broadcast(container)):
                    yield clock.frame(converter(decoded), decoded.pts, decoded.duration)
            if clock.count == 0:
                raise TrtfaceError(f"{self.name} holds no frame.", "Check that it is whole.")

    def open(self) -> tuple[Any, Any]:
        """The container, which the caller closes, and its video stream."""
        # No name reads as an address, and no playlist reaches beyond this machine.
        options = {"protocol_whitelist": "file"}
        container = av.open(f"file:{self.path.absolute()}", options=options)
        try:
            return container, video_stream(container, self.name)
        except TrtfaceError:
            container.close()
            raise

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, Any]]:
        """FFmpeg's failures inside the block are reported as this file's."""
        try:
            container, stream = self.open()
            with container:
                yield container, stream
        except av.FFmpegError as error:
            raise TrtfaceError(
                f"Cannot read {hide_passwords(self.name)}: {error.strerror}.",
                "Check the path, and that it is a whole photo or video.",
            ) from None  # the cause repeats the name, which may be a mistyped address with its password


class Clock:
    """Numbers a file's frames and gives them rising times, also where the file has none."""

    def __init__(self, source: Source, stream: Any) -> None:
        self.count, self._source, self._base = 0, source, stream.time_base
        self._period = 1 / Fraction(stream.guessed_rate or stream.average_rate or 25)
        self._first = self._last = self._shift = Fraction(0)

    def frame(self, pixels: Pixels, pts: int | None, duration: int | None = None) -> Frame:
        stamp = self._shift + pts * self._base if pts is not None else self._last + self._period * bool(self.count)
        if self.count == 0:
            self._first = stamp
        elif stamp <= self._last:
            if stamp < self._last - 1:  # two recordings joined
                self._shift += self._last + self._period - stamp
                stamp = self._last + self._period
            else:
                stamp = self._last + self._base
        self._last, self.count = stamp, self.count + 1
        lasts = duration * self._base if duration else self._period
        return Frame(pixels, self._source, self.count - 1, float(stamp - self._first), stamp, lasts)


def video_stream(container: Any, name: str) -> Any:
    films = [each for each in container.streams.video if not each.disposition & av.stream.Disposition.attached_pic]
    if not films or films[0].codec_context is None:
        raise TrtfaceError(f"{name} holds no video that FFmpeg decodes.", "Check it, or convert it to H.264.")
    images.check_pixel_count(name, films[0].codec_context.width, films[0].codec_context.height)
    return films[0]
