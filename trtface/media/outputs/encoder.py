"""Encoding one video file with its source's timestamps, colours and sound, and none of its other data."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from trtface.errors import TrtfaceError
from trtface.geometry.passes import Size, resize, scale_size, size_of
from trtface.media.frame import Frame
from trtface.media.inputs.converter import BT709, is_hdr, orientation, usual_colourspace
from trtface.media.inputs.video import VideoFile
from trtface.media.outputs.formats import VIDEO_FORMATS
from trtface.media.outputs.sound import SoundCopier

_TICK = Fraction(1, 90_000)
_VIDEO_RANGE = 1
_SETTINGS = {
    "libx264": {"preset": "superfast", "crf": "21"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "30", "b": "0"},
}
# For a recording, the encoder holds no frame back, and the container is written in pieces of half a second that each
# play without an index at the end.
_LIVE_SETTINGS = {"libx264": {"tune": "zerolatency"}, "libvpx-vp9": {"lag-in-frames": "0"}}
_FRAGMENTS = {"movflags": "empty_moov+default_base_moof", "frag_duration": "500000"}
_CLUSTERS = {"cluster_time_limit": "500"}
_LIVE_LAYOUTS = {"mp4": _FRAGMENTS, "mov": _FRAGMENTS, "matroska": _CLUSTERS, "webm": _CLUSTERS, "avi": {}}


class Encoder:
    def __init__(self, path: Path, file: Path, first: Frame, size: Size) -> None:
        """`path` is the output's name, and `file` is what is written: the same, or its draft."""
        self.size, self._path, self._stack = size, path, ExitStack()
        self._reformatter, self._last = VideoReformatter(), -1
        self._lengths: dict[int, int] = {}
        self._sound: SoundCopier | None = None
        self._start = _stamp(first)
        try:
            with self._own_errors():
                self._open(file, first)
        except BaseException:
            self.close()
            raise

    def write(self, frame: Frame) -> None:
        context, stamp = self._stream.codec_context, _stamp(frame) - self._start
        with self._own_errors():
            encoded = self._reformatter.reformat(
                av.VideoFrame.from_ndarray(_fitted(frame.image, self.size), "bgr24"),
                format=context.pix_fmt,
                dst_colorspace=context.colorspace,
                dst_color_range=_VIDEO_RANGE,
            )
            encoded.pts = self._last = max(round(stamp / self._tick), self._last + 1)
            encoded.time_base = self._tick
            self._lengths[self._last] = max(1, round((frame.duration or 1 / Fraction(30)) / self._tick))
            self._mux(self._stream.encode(encoded))
            if self._sound:
                self._sound.copy(until=stamp)

    def finish(self) -> None:
        with self._own_errors(), self._stack:
            self._mux(self._stream.encode(None))
            if self._sound:
                self._sound.copy(until=None)

    def close(self) -> None:
        """Release the files, whether or not it has finished."""
        with suppress(av.FFmpegError):
            self._stack.close()

    def _open(self, file: Path, first: Frame) -> None:
        (layout, codec), origin = VIDEO_FORMATS[self._path.suffix.lower()], first.origin
        options = {**_LIVE_LAYOUTS[layout], "flush_packets": "1"} if origin.live else {}
        self._container = self._stack.enter_context(av.open(f"file:{file}", "w", layout, container_options=options))
        source, video = origin.open() if isinstance(origin, VideoFile) else (None, None)
        if source:
            self._stack.enter_context(source)
        rate = (video and (video.average_rate or video.guessed_rate)) or 30
        settings = _SETTINGS[codec] | (_LIVE_SETTINGS[codec] if origin.live else {})
        self._stream: Any = self._container.add_stream(codec, rate, options=settings)
        context: Any = self._stream.codec_context
        context.width, context.height = self.size
        context.pix_fmt = "yuv444p" if context.width % 2 or context.height % 2 else "yuv420p"  # 4:2:0 has no odd sizes
        # An AVI has a slot for every tick.
        self._tick = 1 / Fraction(rate) if layout == "avi" else video.time_base if video else _TICK
        context.time_base = self._stream.time_base = self._tick
        context.thread_type = "AUTO"
        context.colorspace, context.color_range = usual_colourspace(self.size), _VIDEO_RANGE
        if isinstance(origin, VideoFile):
            _copy_appearance(origin, video, context)
            self._sound = SoundCopier(source, self._container, self._start)
            self._start = self._sound.start

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self._lengths.pop(packet.pts, 0)  # or the last frame would be cut off
            self._container.mux(packet)

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            remedy = "Check the disk." if isinstance(error, OSError) else "Try a name that ends in .mkv."
            raise TrtfaceError(f"Cannot write {self._path}: {error.strerror}.", remedy) from error


def _copy_appearance(source: VideoFile, video: Any, ours: Any) -> None:
    theirs = video.codec_context
    ours.color_primaries, ours.color_trc = (
        (BT709, BT709) if is_hdr(theirs) else (theirs.color_primaries, theirs.color_trc)
    )
    if shape := video.sample_aspect_ratio:
        if shape != 1:
            with source.opened() as (container, stream):
                shape = 1 / shape if orientation(next(container.decode(stream))).transpose else shape
        ours.sample_aspect_ratio = shape


def _stamp(frame: Frame) -> Fraction:
    return Fraction(frame.time) if frame.stamp is None else frame.stamp


def _fitted(image: np.ndarray, size: Size) -> np.ndarray:
    """Enlarged to this size, with black bars if its shape differs."""
    if (own := size_of(image)) == size:
        return image
    width, height = scale_size(own, min(size[0] / own[0], size[1] / own[1]))
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    bars = top, size[1] - height - top, left, size[0] - width - left
    return cv2.copyMakeBorder(resize(image, (width, height)), *bars, cv2.BORDER_CONSTANT)
