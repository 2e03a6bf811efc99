"""Keeping stdout for a command's JSON. Camera libraries, such as nvarguscamerasrc's, print to it from C."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_STDOUT, _STDERR = 1, 2


@contextmanager
def native_output_to_stderr(until_exit: bool) -> Iterator[None]:
    """`sys.stdout` still reaches the real stdout, but what is written to its file descriptor goes to stderr.

    A program should ask for this `until_exit`, because libraries also print while they are unloaded.
    """
    original = sys.__stdout__
    if os.name != "posix" or original is None or original is not sys.stdout or sys.stderr is None:
        yield
        return
    original.flush()
    sys.stdout = private = os.fdopen(os.dup(_STDOUT), "w", 1, original.encoding, original.errors)
    os.dup2(_STDERR, _STDOUT)
    try:
        yield
        private.flush()
    finally:
        if not until_exit:
            ctypes.CDLL(None).fflush(None)  # C's buffer would otherwise empty into the real stdout later
            os.dup2(private.fileno(), _STDOUT)
            sys.stdout = original
            private.close()
