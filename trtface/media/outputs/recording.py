"""Recording a live source, so that a crash, a power cut or a full disk loses only the last moment."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trtface import files
from trtface.errors import TrtfaceError
from trtface.media.frame import Frame
from trtface.media.outputs.encoder import Encoder

_SYNC_SECONDS = 1.0


@contextmanager
def recording(path: Path, split: float | None, written: list[Path]) -> Iterator[Callable[[Frame], None]]:
    """A new file begins every `split` seconds, and when the frames change size. Each is added to `written`."""
    part: _Part | None = None

    def write(frame: Frame) -> None:
        nonlocal part
        if part and not part.failed and (frame.pixels.size != part.size or _period(frame, split) != part.period):
            ended, part = part, None
            ended.finish()
        if part is None:
            part = _Part(files.create_numbered(path), frame, _period(frame, split))
            written.append(part.path)
            logging.getLogger("trtface").info(f"Recording {frame.source} to {part.path}")
        part.write(frame)

    try:
        yield write
    finally:
        if part:
            part.finish()


def _period(frame: Frame, split: float | None) -> int:
    return int(frame.time // split) if split else 0


class _Part:
    """One file, written in place. After a failure it takes no more frames."""

    def __init__(self, path: Path, first: Frame, period: int) -> None:
        self.path, self.size, self.period, self.failed = path, first.pixels.size, period, False
        try:
            self._encoder = Encoder(path, path, first, self.size)
        except TrtfaceError:
            path.unlink()
            raise
        self._whole_bytes, self._synced_at = 0, first.time

    def write(self, frame: Frame) -> None:
        if not self.failed:
            with self._keeping_what_is_whole():
                self._encoder.write(frame)
                self._whole_bytes = self.path.stat().st_size
                if frame.time - self._synced_at >= _SYNC_SECONDS:
                    files.sync(self.path)
                    self._synced_at = frame.time

    def finish(self) -> None:
        if not self.failed:
            with self._keeping_what_is_whole():
                self._encoder.finish()
                files.sync(self.path)

    @contextmanager
    def _keeping_what_is_whole(self) -> Iterator[None]:
        try:
            with files.write_errors(self.path):
                yield
        except TrtfaceError as error:
            self.failed = True
            self._encoder.close()
            if not (self.path.exists() and self._whole_bytes):
                self.path.unlink(missing_ok=True)  # or each restart on a full disk would leave an empty file
                raise
            os.truncate(self.path, self._whole_bytes)  # players stumble over a piece that is half written
            raise TrtfaceError(f"{error.cause} What was recorded until then is kept.", error.remedy) from error
