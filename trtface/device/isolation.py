"""Running code in a child process, so that a native library that aborts cannot take the caller with it."""

import multiprocessing
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    value: Any  # what the call returned; None if it did not
    crash: str | None  # how the child ended, unless that was well
    printed: str  # to stdout and stderr, by Python or by C


def isolated(call: Callable[[], Any]) -> Outcome:
    """The caller must not have started CUDA, which does not survive the fork."""
    context = multiprocessing.get_context("fork")  # a new interpreter would not start under qemu
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryFile("w+", buffering=1, errors="replace") as log, receiver:

        def run() -> None:
            for descriptor in (1, 2):
                os.dup2(log.fileno(), descriptor)
            sys.stdout = sys.stderr = log
            try:
                sender.send(call())
            except Exception:
                traceback.print_exc()
                sys.exit(1)

        child, value = context.Process(target=run), None
        with sender:
            child.start()
        try:
            with suppress(EOFError):
                value = receiver.recv()
            child.join()
        finally:
            child.terminate()  # it is still running only if this process was interrupted
            child.join()
        log.seek(0)
        return Outcome(value, _ending(child.exitcode or 0), log.read())


def _ending(status: int) -> str | None:
    if status < 0:
        return f"killed by {signal.Signals(-status).name}"
    return f"exit status {status}" if status else None
