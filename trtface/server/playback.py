"""Files as stand-ins for cameras."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from trtface.errors import TrtfaceError
from trtface.media.inputs.live import Captures, LiveSource, ReconnectPolicy
from trtface.media.inputs.naming import sources_by_name
from trtface.media.inputs.source import Source
from trtface.pixels import Pixels

MOST_FILES = 16
_PHOTO_SECONDS = 0.2


class Playback(LiveSource):
    """Plays a file at its own speed, over and over."""

    def __init__(self, file: Source, policy: ReconnectPolicy) -> None:
        super().__init__(file.name, policy)
        self._file = file
        with closing(file.frames()) as frames:  # so that a file that cannot be read fails the start
            first = next(frames)
        self._photo = [first] if file.still else None

    def connect(self) -> Captures:
        while True:
            began = end = time.monotonic()
            for frame in self._photo or self._file.frames():
                _sleep_until(began + frame.time)
                yield partial(_as_it_is, frame.pixels)
                end = began + frame.time + float(frame.duration or _PHOTO_SECONDS)
            _sleep_until(end)


def live_sources(names: Sequence[str], policy: ReconnectPolicy) -> list[Source]:
    sources = [source for _, found in sources_by_name(names, policy) for source in found]
    if (files := sum(not source.live for source in sources)) > MOST_FILES:
        raise TrtfaceError(
            f"The server plays at most {MOST_FILES} files at once, and was given {files}.",
            "Name fewer, or use `trtface detect`.",
        )
    return [source if source.live else Playback(source, policy) for source in sources]


def _as_it_is(pixels: Pixels) -> Pixels:
    return pixels


def _sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))
