"""The entry points, and how a run ends."""

import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from trtface.cli.parser import parse
from trtface.cli.stdout import native_output_to_stderr
from trtface.errors import TrtfaceError, hide_passwords

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    log = logging.getLogger("trtface")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    stops = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        stops.append(signal.SIGHUP)
    handlers = {stop: signal.signal(stop, interrupt) for stop in stops}
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        prints_json = getattr(args, "json", False) or getattr(args, "events", False)
        with native_output_to_stderr(until_exit=argv is None) if prints_json else nullcontext():
            return importlib.import_module(f"trtface.cli.{args.module}").run(args) or 0
    except BrokenPipeError:  # as in `trtface detect ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (KeyboardInterrupt, Exception) as error:
        # Inside a native library, Ctrl-C can surface as some other exception.
        if interrupted or isinstance(error, KeyboardInterrupt):
            log.error("\nInterrupted. No file was left half written.")
            return _INTERRUPTED
        if not isinstance(error, TrtfaceError | OSError):
            raise
        log.error(hide_passwords(f"error: {error}"))
        return 1
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)


def build_engine() -> int:
    return main(["build-engine", *sys.argv[1:]])
