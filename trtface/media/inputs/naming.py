"""From what a user typed to a source. Imports are late, so that a photo does not wait for FFmpeg."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from PIL import Image

from trtface import files, images
from trtface.device.board import Board
from trtface.errors import TrtfaceError, hide_passwords
from trtface.media.inputs.animation import Animation
from trtface.media.inputs.live import ReconnectPolicy
from trtface.media.inputs.source import Photo, Source, Supplied, Unreadable
from trtface.pixels import NV12

VIDEO_SUFFIXES = frozenset(
    """.mp4 .m4v .mov .qt .3gp .3g2 .mkv .avi .webm .mpg .mpeg .m2v .vob .mod .ts .mts .m2t .m2ts .mxf .dv .h264 .264
    .h265 .265 .hevc .mjpeg .mjpg .wmv .asf .flv .f4v .ogv .y4m .ivf .dav""".split()  # noqa: SIM905
)
SUFFIXES = images.SUFFIXES | VIDEO_SUFFIXES
_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp", "http", "https")
_MOST_SKIPPED_NAMED = 10


def as_names(given: Any) -> list[Any]:
    """A list names several sources, unless it holds the frames of one."""
    if not isinstance(given, list | tuple) or (given and (is_picture(given[0]))):
        return [given]
    return list(given)


def is_picture(item: Any) -> bool:
    return isinstance(item, Image.Image | NV12) or len(getattr(item, "shape", ())) in (2, 3)


def sources_by_name(names: Iterable[Any], policy: ReconnectPolicy) -> list[tuple[Any, list[Source]]]:
    """Each name with its sources. Addresses that look alike once their secrets are hidden are numbered."""
    named, seen = [(name, _sources_named(name, policy)) for name in names], Counter[str]()
    for source in (source for _, sources in named for source in sources if source.live):
        seen[source.name] += 1
        if seen[source.name] > 1:
            source.name += f" ({seen[source.name]})"
    return named


def _sources_named(name: Any, policy: ReconnectPolicy) -> list[Source]:
    """One source, or all those in a folder."""
    if isinstance(name, Source):
        return [name]
    if isinstance(name, int):
        return [_camera(name, policy)]
    if not isinstance(name, str | os.PathLike):
        if isinstance(name, Iterable) and not isinstance(name, bytes) and not is_picture(name):
            return [Supplied(name)]
        raise TrtfaceError(
            f"Cannot stream a {type(name).__name__}.", "Name a file, folder, camera or address, or pass several frames."
        )
    text, path = os.fspath(name), Path(name)
    if text and os.path.isdir(path):
        return _in_folder(path)
    if os.path.exists(path) and path.is_char_device():
        return [_camera(text, policy)]
    if isinstance(name, str) and not os.path.exists(path) and (source := _address(text, policy)):
        return [source]
    return [file_source(path)]


def file_source(path: Path) -> Source:
    suffix = path.suffix.lower()
    if suffix in images.SUFFIXES and suffix not in images.ANIMATED_SUFFIXES:
        return Photo(path)
    if suffix in images.SUFFIXES or (suffix not in VIDEO_SUFFIXES and not images.is_other_kind(path)):
        return Animation(path) if images.is_animated(path) else Photo(path)
    from trtface.media.inputs.gstreamer import HardwareVideoFile
    from trtface.media.inputs.video import VideoFile

    return HardwareVideoFile(path) if _hardware_decoder() else VideoFile(path)


def _in_folder(folder: Path) -> list[Source]:
    unreadable: list[Source] = []
    paths = files.walk(folder, lambda path, error: unreadable.append(Unreadable(path, error)))
    if skipped := [path for path in paths if path.suffix.lower() not in SUFFIXES]:
        examples = list({path.suffix.lower(): str(path) for path in reversed(skipped)}.values())[:_MOST_SKIPPED_NAMED]
        logging.getLogger("trtface").warning(
            f"Skipping {len(skipped)} of the files in {folder}, because their suffixes are not those of photos or "
            f"videos that trtface reads: {', '.join(sorted(examples))}{' and others' * (len(skipped) > len(examples))}."
        )
    if not (sources := [file_source(path) for path in paths if path.suffix.lower() in SUFFIXES] + unreadable):
        raise TrtfaceError(f"{folder} holds no photos or videos.", "Check the path.")
    return sources


def _address(text: str, policy: ReconnectPolicy) -> Source | None:
    if text.isascii() and text.isdigit():
        return _camera(int(text), policy)
    scheme = re.match(r"(\w+)://", text)
    if not scheme and not re.match(r"\s*\w+(\s[^!]*)?!\s*\w+(?!.*\.\w+$)", text):
        return None
    from trtface.media.inputs import gstreamer
    from trtface.media.inputs.network import NetworkStream

    if not scheme:
        return gstreamer.pipeline(text, policy)
    if sensor := re.fullmatch(r"csi://(\d{1,2})", text):
        return gstreamer.csi_camera(int(sensor[1]), policy)
    if scheme[1].lower() not in _SCHEMES:
        raise TrtfaceError(
            f"Cannot open {hide_passwords(text)}.", f"An address must begin with csi, {', '.join(_SCHEMES)}."
        )
    text = scheme[1].lower() + text[len(scheme[1]) :]
    if text.startswith("http") and Path(text).suffix.lower() in images.SUFFIXES:
        return None  # it fails in its turn, as a photo that must be downloaded first
    if text.startswith("rtsp") and _hardware_decoder():
        return gstreamer.hardware_stream(text, policy)
    return NetworkStream(text, policy)


def _camera(device: int | str, policy: ReconnectPolicy) -> Source:
    from trtface.media.inputs.camera import Camera

    return Camera(device, policy)


def _hardware_decoder() -> bool:
    from trtface.media.inputs.gstreamer import opencv_has_gstreamer

    return Board().has_video_decoder and opencv_has_gstreamer()
