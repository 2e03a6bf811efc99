"""The few driver calls that pycuda lacks: graphs, and waiting for a stream that it does not own.

They are bound here and not through cuda-bindings, whose major version must match the driver's. Pip cannot see the
driver, so on JetPack 6 (CUDA 12) it installs the bindings for CUDA 13; a cap would clash with torch's own pin on
other machines; and the series for CUDA 12 has dropped JetPack 6's Python. A test holds these signatures to cuda.h.
"""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from ctypes import POINTER, byref, c_char_p, c_int, c_uint, c_ulonglong, c_void_p
from functools import cache
from typing import Any

from trtface.errors import TrtfaceError

SIGNATURES = {
    "cuStreamBeginCapture_v2": (c_void_p, c_uint),
    "cuStreamEndCapture": (c_void_p, POINTER(c_void_p)),
    "cuGraphInstantiateWithFlags": (POINTER(c_void_p), c_void_p, c_ulonglong),
    "cuGraphLaunch": (c_void_p, c_void_p),
    "cuGraphDestroy": (c_void_p,),
    "cuGraphExecDestroy": (c_void_p,),
    "cuEventRecord": (c_void_p, c_void_p),
    "cuEventCreate": (POINTER(c_void_p), c_uint),
    "cuEventDestroy_v2": (c_void_p,),
    "cuStreamWaitEvent": (c_void_p, c_void_p, c_uint),
    "cuPointerGetAttribute": (c_void_p, c_uint, c_ulonglong),
    "cuGetErrorName": (c_uint, POINTER(c_char_p)),
}
CU_STREAM_NON_BLOCKING = 1
CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1
CU_EVENT_DISABLE_TIMING = 2
CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9


class Graph:
    """What `enqueue` queues on a stream, recorded to be launched as one."""

    def __init__(self, stream: int, enqueue: Callable[[], None]) -> None:
        self._stream, self._executable, recorded = stream, c_void_p(), c_void_p()
        _call("cuStreamBeginCapture_v2", stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        try:
            try:
                enqueue()
            finally:  # or the stream would stay unusable
                _call("cuStreamEndCapture", stream, byref(recorded))
            _call("cuGraphInstantiateWithFlags", byref(self._executable), recorded, 0)
        finally:
            if recorded:
                _call("cuGraphDestroy", recorded)

    def launch(self) -> None:
        _call("cuGraphLaunch", self._executable, self._stream)

    def destroy(self) -> None:
        _call("cuGraphExecDestroy", self._executable)


class Fence:
    """Holds one stream back until what is queued on another has finished, without stopping the CPU."""

    def __init__(self) -> None:
        self._event = c_void_p()
        _call("cuEventCreate", byref(self._event), CU_EVENT_DISABLE_TIMING)

    def order(self, first: int, then: int) -> None:
        _call("cuEventRecord", self._event, first)
        _call("cuStreamWaitEvent", then, self._event, 0)

    def destroy(self) -> None:
        _call("cuEventDestroy_v2", self._event)


def device_of(address: int) -> int | None:
    ordinal = c_int()
    with suppress(TrtfaceError):
        _call("cuPointerGetAttribute", byref(ordinal), CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)
        return ordinal.value
    return None


def open_library() -> Any:
    return ctypes.CDLL("libcuda.so.1")


@cache
def _function(name: str) -> Any:
    function = getattr(open_library(), name)
    function.argtypes = SIGNATURES[name]
    return function


def _call(name: str, *arguments: object) -> None:
    if status := _function(name)(*arguments):
        error = c_char_p()
        _function("cuGetErrorName")(status, byref(error))
        reason = error.value.decode() if error.value else status
        raise TrtfaceError(f"CUDA failed in {name}: {reason}.", "Run `trtface doctor`, or use the CPU backend.")
