"""Video files, through PyAV: every frame, upright, with its timestamp."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from trtface import images
from trtface.errors import TrtfaceError
from trtface.media.frame import Frame
from trtface.media.inputs.source import Frames, Source
from trtface.pixels import Pixels

_LONGEST_SHORTFALL = 1.0  # seconds by which a whole file may end before its header says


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
            for packet in self._packets(container, stream):
                for decoded in packet.decode():
                    yield clock.frame(converter(decoded), decoded.pts, decoded.duration)
            if clock.count == 0:
                raise TrtfaceError(f"{self.name} holds no frame.", "Check that it is whole.")

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, Any]]:
        try:
            # No name reads as an address, and no playlist reaches beyond this machine.
            options = {"protocol_whitelist": "file"}
            with av.open(f"file:{self.path.absolute()}", options=options) as container:
                yield container, video_stream(container, self.name)
        except av.FFmpegError as error:
            raise TrtfaceError(
                f"Cannot read {self.name}: {error.strerror}.", "Check the path, and that it is a whole photo or video."
            ) from error

    def _packets(self, container: Any, stream: Any) -> Iterator[Any]:
        """A file that is cut short just ends, so its length is checked against its header."""
        first, last = np.inf, -np.inf
        for packet in container.demux():
            if packet.pts is not None:
                first = min(first, packet.pts * packet.time_base)
                last = max(last, (packet.pts + (packet.duration or 0)) * packet.time_base)
            if packet.stream.index == stream.index:
                yield packet
        stated = (container.duration or 0) / av.time_base
        reached = float(last - min(first, 0))
        exact = {"mp4", "matroska"} & set(container.format.name.split(","))  # other formats only estimate it
        if exact and 0 < reached < stated - min(_LONGEST_SHORTFALL, 0.25 * stated) - 1 / float(
            stream.average_rate or 1
        ):
            raise TrtfaceError(
                f"{self.name} is cut short: it ends at {reached:.1f} of {stated:.1f} s.", "Copy it again."
            )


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


class Converter:
    """From decoded frames to upright BGR."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def __call__(self, decoded: Any) -> Pixels:
        image: np.ndarray = self._reformatter.reformat(decoded, format="bgr24").to_ndarray()
        transposed, flip_x, flip_y = orientation(decoded)
        if transposed:
            image = cv2.transpose(image)
        if flip_x or flip_y:
            image = cv2.flip(image, -1 if flip_x and flip_y else int(flip_x))
        return Pixels.of(image)


def orientation(decoded: Any) -> tuple[bool, bool, bool]:
    """Whether to transpose a frame, and then to flip it across and down. Selfie clips are mirrored too."""
    if (data := decoded.side_data.get("DISPLAYMATRIX")) is None:
        return False, False, False
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(data), np.int32).reshape(3, 3).tolist()
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)


def video_stream(container: Any, name: str) -> Any:
    films = [each for each in container.streams.video if not each.disposition & av.stream.Disposition.attached_pic]
    if not films or films[0].codec_context is None:
        raise TrtfaceError(f"{name} holds no video that FFmpeg decodes.", "Check it, or convert it to H.264.")
    images.check_pixel_count(name, films[0].codec_context.width, films[0].codec_context.height)
    return films[0]
