"""From what a user typed to a source. Imports are late, so that a photo does not wait for FFmpeg."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from PIL import Image

from trtface import files, images
from trtface.device.board import Board
from trtface.errors import TrtfaceError, hide_passwords
from trtface.media.inputs.live import ReconnectPolicy
from trtface.media.inputs.source import Photo, Source, Supplied
from trtface.pixels import NV12

VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .3gp .mkv .avi .webm .mpg .mpeg .ts .mts .m2ts .h264 .h265 .hevc .wmv .flv .ogv .y4m".split()  # noqa: SIM905
)
SUFFIXES = images.SUFFIXES | VIDEO_SUFFIXES
_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp", "http", "https")


def as_names(given: Any) -> list[Any]:
    """A list names several sources, unless it holds the frames of one."""
    if not isinstance(given, list | tuple) or (given and (is_picture(given[0]))):
        return [given]
    return list(given)


def is_picture(item: Any) -> bool:
    return isinstance(item, Image.Image | NV12) or len(getattr(item, "shape", ())) in (2, 3)


def sources_named(name: Any, policy: ReconnectPolicy) -> list[Source]:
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
        if not (paths := files.find(path, SUFFIXES)):
            raise TrtfaceError(f"{path} holds no images or videos.", "Check the path.")
        return [file_source(each) for each in paths]
    if os.path.exists(path) and path.is_char_device():
        return [_camera(text, policy)]
    if isinstance(name, str) and not os.path.exists(path) and (source := _address(text, policy)):
        return [source]
    return [file_source(path)]


def file_source(path: Path) -> Source:
    suffix = path.suffix.lower()
    if suffix in images.SUFFIXES or (suffix not in VIDEO_SUFFIXES and not images.is_other_kind(path)):
        return Photo(path)
    from trtface.media.inputs.gstreamer import HardwareVideoFile
    from trtface.media.inputs.video import VideoFile

    return HardwareVideoFile(path) if _hardware_decoder() else VideoFile(path)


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
        raise TrtfaceError(f"Cannot open {hide_passwords(text)}.", f"An address is csi://0, or {', '.join(_SCHEMES)}.")
    text = scheme[1].lower() + text[len(scheme[1]) :]
    if text.startswith("rtsp") and _hardware_decoder():
        return gstreamer.hardware_stream(text, policy)
    return NetworkStream(text, policy)


def _camera(device: int | str, policy: ReconnectPolicy) -> Source:
    from trtface.media.inputs.camera import Camera

    return Camera(device, policy)


def _hardware_decoder() -> bool:
    from trtface.media.inputs.gstreamer import opencv_has_gstreamer

    return Board().has_video_decoder and opencv_has_gstreamer()
