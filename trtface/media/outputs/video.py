"""The drawn or blurred copy of a video that has an end. It appears whole, or not at all."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from trtface import files
from trtface.geometry.passes import Size
from trtface.media.frame import Frame
from trtface.media.inputs.video import VideoFile
from trtface.media.outputs.encoder import Encoder


@contextmanager
def video_file(path: Path, first: Frame) -> Iterator[Callable[[Frame], None]]:
    with files.drafted(path) as draft, closing(_GrowingVideo(path, draft, first)) as video:
        yield video.write
        video.finish()


class _GrowingVideo:
    """A video has one size. When a larger frame comes, what is already written is encoded again at that size."""

    def __init__(self, path: Path, draft: Path, first: Frame) -> None:
        self._path, self._draft, self._first = path, draft, first
        self._encoder = Encoder(path, draft, first, first.pixels.size)

    def write(self, frame: Frame) -> None:
        (width, height), size = frame.pixels.size, self._encoder.size
        if width > size[0] or height > size[1]:
            self._grow((max(width, size[0]), max(height, size[1])))
        self._encoder.write(frame)

    def finish(self) -> None:
        self._encoder.finish()

    def close(self) -> None:
        self._encoder.close()

    def _grow(self, size: Size) -> None:
        self._encoder.finish()
        smaller = self._draft.with_suffix(".smaller")
        try:
            with files.write_errors(self._path):
                shutil.copy(self._draft, smaller)
            self._encoder = Encoder(self._path, self._draft, self._first, size)
            for frame in VideoFile(smaller).frames():
                self._encoder.write(replace(frame, stamp=(self._first.stamp or 0) + Fraction(frame.time)))
        finally:
            smaller.unlink(missing_ok=True)
