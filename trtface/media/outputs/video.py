"""Writing video with its source's timestamps, colours and sound, and none of its other data."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from trtface import files
from trtface.errors import TrtfaceError
from trtface.media.frame import Frame
from trtface.media.inputs.video import VideoFile, orientation
from trtface.media.outputs.formats import VIDEO_FORMATS

_TICK = Fraction(1, 90_000)
_SETTINGS = {
    "libx264": {"preset": "superfast", "crf": "21"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "30", "b": "0"},
}
_BT709, _BT601, _VIDEO_RANGE = 1, 5, 1


@contextmanager
def video_writer(path: Path, first: Frame) -> Iterator["VideoWriter"]:
    """The file appears, whole, if the block ends well."""
    container_format, codec = VIDEO_FORMATS[path.suffix.lower()]
    try:
        with files.writing(path) as draft, ExitStack() as stack:
            container = stack.enter_context(av.open(f"file:{draft}", "w", format=container_format))
            source = stack.enter_context(first.origin.opened()) if isinstance(first.origin, VideoFile) else None
            with _own_errors(path):
                writer = VideoWriter(container, codec, first, source, path)
            yield writer
            with _own_errors(path):
                writer.finish()
    except av.FFmpegError as error:
        raise _cannot_write(path, error) from error


class VideoWriter:
    def __init__(self, container: Any, codec: str, first: Frame, source: tuple[Any, Any] | None, path: Path) -> None:
        self._container, self._reformatter, self._last, self._path = container, VideoReformatter(), -1, path
        self._lengths: dict[int, int] = {}
        rate = (source[1].average_rate or source[1].guessed_rate if source else None) or 30
        self._stream = stream = container.add_stream(codec, rate, options=_SETTINGS[codec])
        context = stream.codec_context
        context.width, context.height = first.pixels.size
        context.pix_fmt = "yuv444p" if context.width % 2 or context.height % 2 else "yuv420p"  # 4:2:0 has no odd sizes
        # An AVI has a slot for every tick.
        self._tick = 1 / Fraction(rate) if container.format.name == "avi" else source[1].time_base if source else _TICK
        context.time_base = stream.time_base = self._tick
        context.thread_type = "AUTO"
        context.colorspace, context.color_range = _BT709 if min(first.pixels.size) >= 720 else _BT601, _VIDEO_RANGE
        self._sounds: dict[int, Any] = {}
        self._sound_packets: Iterator[Any] = iter(())
        self._start = first.stamp or Fraction(0)
        if source:
            self._follow(*source, first)

    def write(self, frame: Frame, image: np.ndarray) -> None:
        stream, context = self._stream, self._stream.codec_context
        stamp = Fraction(frame.time) if frame.stamp is None else frame.stamp - self._start
        with _own_errors(self._path):
            encoded = self._reformatter.reformat(
                av.VideoFrame.from_ndarray(image, "bgr24"),
                context.width,
                context.height,
                context.pix_fmt,
                dst_colorspace=context.colorspace,
                dst_color_range=_VIDEO_RANGE,
            )
            encoded.pts = self._last = max(round(stamp / self._tick), self._last + 1)
            encoded.time_base = self._tick
            self._lengths[self._last] = max(1, round((frame.duration or 1 / Fraction(30)) / self._tick))
            self._mux(stream.encode(encoded))
            self._copy_sound(until=stamp)

    def finish(self) -> None:
        self._mux(self._stream.encode(None))
        self._copy_sound(until=None)

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self._lengths.pop(packet.pts, 0)  # or the last frame would be cut off
            self._container.mux(packet)

    def _follow(self, container: Any, video: Any, first: Frame) -> None:
        ours, theirs = self._stream.codec_context, video.codec_context
        ours.color_primaries, ours.color_trc = theirs.color_primaries, theirs.color_trc
        if shape := video.sample_aspect_ratio:
            assert isinstance(first.origin, VideoFile)
            with first.origin.opened() as (again, stream):
                ours.sample_aspect_ratio = 1 / shape if orientation(next(again.decode(stream)))[0] else shape
        # A phone's second, spatial track is of a kind that FFmpeg does not know.
        audio = [each for each in container.streams.audio if each.codec_context is not None]
        for each in audio:
            if each.codec_context.codec.canonical_name in self._copyable():
                self._sounds[each.index] = self._container.add_stream_from_template(each), False
            else:
                codec = "libopus" if self._container.format.name == "webm" else "aac"
                self._sounds[each.index] = self._container.add_stream(codec, 48_000, layout="stereo"), True
            self._start = min(self._start, max(each.start_time or 0, 0) * each.time_base)
        if audio:
            self._sound_packets = container.demux(audio)

    def _copyable(self) -> set[str]:
        by_format = {"webm": {"opus", "vorbis"}, "avi": {"mp3", "ac3", "pcm_s16le"}}
        return by_format.get(self._container.format.name, {"aac", "mp3", "ac3", "eac3"})

    def _copy_sound(self, until: Fraction | None) -> None:
        for packet in self._sound_packets:
            stream, encode = self._sounds[packet.stream.index]
            shift = round(self._start / packet.stream.time_base)
            reached = None if packet.pts is None else (packet.pts - shift) * packet.time_base
            if encode:
                for sound in packet.decode():
                    sound.pts = None if sound.pts is None else sound.pts - shift
                    self._container.mux(stream.encode(sound))
                if not packet.size:
                    self._container.mux(stream.encode(None))
            elif packet.size and packet.dts is not None:
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
                self._container.mux(packet)
            if until is not None and reached is not None and reached > until:
                return


@contextmanager
def _own_errors(path: Path) -> Iterator[None]:
    """Or the open source file would take the blame."""
    try:
        yield
    except av.FFmpegError as error:
        raise _cannot_write(path, error) from error


def _cannot_write(path: Path, error: av.FFmpegError) -> TrtfaceError:
    return TrtfaceError(f"Cannot write {path}: {error.strerror}.", "Check the disk, or end its name in .mp4.")
