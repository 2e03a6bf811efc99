"""Sources that do not wait: always the newest frame, a time-out, and a bounded number of reconnections."""

import logging
import math
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from trtface.checks import check_number
from trtface.constants import DEFAULT_RECONNECTS, DEFAULT_TIMEOUT
from trtface.errors import TrtfaceError, hide_passwords
from trtface.media.frame import Frame
from trtface.media.inputs.source import Frames, Source
from trtface.pixels import Pixels

Captures = Generator[Callable[[], Pixels], None, None]  # converted only if they are not dropped

_PAUSE = 1.0  # seconds before connecting again
_RECOVERED_AFTER = 10.0  # seconds of frames, after which the count of reconnections starts again


@dataclass(frozen=True)
class ReconnectPolicy:
    timeout: float = DEFAULT_TIMEOUT
    reconnects: int | None = DEFAULT_RECONNECTS  # None never gives up

    def __post_init__(self) -> None:
        check_number("timeout", self.timeout, 0.01, 86_400)
        check_number("reconnects", self.reconnects, 0, whole=True)


class LiveSource(Source):
    live = True

    def __init__(self, name: str, policy: ReconnectPolicy) -> None:
        self.name, self.policy = hide_passwords(name), policy

    @abstractmethod
    def connect(self) -> Captures:
        """Raises ConnectionError for what another try may cure. Returning means that the source has ended."""

    def frames(self) -> Frames:
        with closing(self.polled(0.2)) as polls:
            yield from filter(None, polls)

    def polled(self, seconds: float) -> Generator[Frame | None, None, None]:
        """None for each wait of this length that brings no frame."""
        reader, taken = _Reader(self), 0
        try:
            while not reader.finished:
                if capture := reader.newest(seconds):
                    convert, index, captured, elapsed = capture
                    yield Frame(convert(), self, index, elapsed, dropped=index - taken, captured=captured)
                    taken += 1
                else:
                    yield None
            if reader.failure:
                raise reader.failure
        finally:
            reader.stop()


class _Capture(NamedTuple):
    convert: Callable[[], Pixels]
    number: int
    captured: float
    elapsed: float


class _Reader:
    """Drains the source on a thread, and keeps only its last frame."""

    def __init__(self, source: LiveSource) -> None:
        self._source, self._changed, self._stopped = source, threading.Condition(), threading.Event()
        self._newest: _Capture | None = None
        self.failure: Exception | None = None
        self._ended, self._count, self._began, self._heard = False, 0, 0.0, time.monotonic()
        self._thread = threading.Thread(target=self._run, name="trtface-capture", daemon=True)
        self._thread.start()

    @property
    def finished(self) -> bool:
        return self._ended and self._newest is None

    def newest(self, seconds: float) -> _Capture | None:
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._ended, seconds)
            capture, self._newest = self._newest, None
        # Connecting and reading time out by themselves. This is for a driver that never returns.
        timeout, reconnects = self._source.policy.timeout, self._source.policy.reconnects
        limit = math.inf if reconnects is None else (reconnects + 1) * (3 * timeout + _PAUSE)
        if not (capture or self._ended) and time.monotonic() - self._heard > limit:
            raise TrtfaceError(f"{self._source.name} has sent no frame for {limit:.0f} s.", "Check the camera.")
        return capture

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(1)  # a stalled read must not hold up Ctrl-C

    def _run(self) -> None:
        try:
            self._reconnecting()
        except Exception as error:
            self.failure = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _reconnecting(self) -> None:
        name, allowed, tries = self._source.name, self._source.policy.reconnects, 0
        while True:
            connected = time.monotonic()
            try:
                return self._drain()
            except ConnectionError as error:
                cause = hide_passwords(str(error))
            tries = 1 if self._heard - connected > _RECOVERED_AFTER else tries + 1
            if allowed is not None and tries > allowed:
                raise TrtfaceError(
                    f"{name} failed ({cause}), and {allowed} reconnections did not help.",
                    "Check the camera and its address, or raise --timeout or --reconnects.",
                )
            if self._stopped.wait(_PAUSE):
                return None
            if allowed is not None or tries == 1:
                count = "until it answers" if allowed is None else f"{tries} of {allowed}"
                logging.getLogger("trtface").warning(f"{name} failed ({cause}). Connecting again, {count}.")

    def _drain(self) -> None:
        with closing(self._source.connect()) as captures:
            for convert in captures:
                if self._stopped.is_set():
                    return
                self._heard = now = time.monotonic()
                self._began = self._began or now
                with self._changed:
                    self._newest = _Capture(convert, self._count, now, now - self._began)
                    self._count += 1
                    self._changed.notify_all()
