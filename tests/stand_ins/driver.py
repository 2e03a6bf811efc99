"""A stand-in for `pycuda.driver` that runs the real kernel source on the host. It tests our logic only.

It is strict where the real one is: calls need a pushed context, queued work happens only at a
synchronisation, and memory is neither zeroed nor endless.
"""

import ctypes
import struct
import threading
import time
import weakref

import numpy as np

_GUARD = 256
_UNSET = 0xCD


class DriverError(Exception):
    pass


class Driver:
    Error = DriverError

    def __init__(self, library, compute_capability=(8, 7)):
        driver = self
        self.library = ctypes.CDLL(str(library))
        self.local = threading.local()
        self.allocations = weakref.WeakSet()
        self.streams = weakref.WeakValueDictionary()
        self.freed_outside_context = 0
        self.bytes_downloaded = 0

        class Context:
            def push(self):
                driver.local.depth = driver.depth + 1

            @staticmethod
            def pop():
                driver.require_context()
                driver.local.depth -= 1

            @staticmethod
            def synchronize():
                for stream in list(driver.streams.values()):
                    stream.synchronize()

        class Device:
            count = staticmethod(lambda: 1)
            name = staticmethod(lambda: "Stand-in GPU")
            retain_primary_context = staticmethod(Context)

            def __init__(self, index):
                assert index == 0

            def compute_capability(self):
                return compute_capability

        self.Context, self.Device, self.Event = Context, Device, Event

    @property
    def depth(self):
        return getattr(self.local, "depth", 0)

    def require_context(self):
        if self.depth == 0:
            raise DriverError("invalid device context")

    def init(self):
        pass

    def Stream(self):  # noqa: N802
        self.require_context()
        stream = Stream(self)
        self.streams[stream.handle] = stream
        return stream

    def mem_alloc(self, size):
        self.require_context()
        allocation = Allocation(self, size)
        self.allocations.add(allocation)
        return allocation

    def pagelocked_empty(self, size, dtype):
        self.require_context()
        return np.full(size * np.dtype(dtype).itemsize, _UNSET, np.uint8).view(dtype)

    def memset_d32(self, target, value, count):
        self.memcpy_htod(target, np.full(count, value, np.uint32))

    def memcpy_htod(self, target, array):
        self.require_context()
        ctypes.memmove(int(target), array.ctypes.data, array.nbytes)

    def memcpy_htod_async(self, target, array, stream):
        stream.queue(lambda: self.memcpy_htod(target, array))

    def memcpy_dtod_async(self, target, source, size, stream):
        stream.queue(lambda: ctypes.memmove(target, source, size))

    def memcpy_dtoh_async(self, array, source, stream):
        self.bytes_downloaded += array.nbytes
        stream.queue(lambda: ctypes.memmove(array.ctypes.data, int(source), array.nbytes))

    def module_from_buffer(self, image):
        self.require_context()
        assert image
        return self

    def get_function(self, name):
        return Function(getattr(self.library, f"launch_{name}"))


class Allocation:
    def __init__(self, driver, size):
        self.driver, self.size = driver, size
        self.memory = np.full(size + 3 * _GUARD, _UNSET, np.uint8)
        self.start = _GUARD + -self.memory.ctypes.data % _GUARD

    def __int__(self):
        return self.memory.ctypes.data + self.start

    def __del__(self):
        self.driver.freed_outside_context += self.driver.depth == 0

    def check_guards(self):
        assert (self.memory[: self.start] == _UNSET).all(), "a write before an allocation"
        assert (self.memory[self.start + self.size :] == _UNSET).all(), "a write past an allocation"


class Stream:
    def __init__(self, driver):
        self.driver, self.handle, self.work = driver, id(self), []

    def queue(self, job):
        self.driver.require_context()
        self.work.append(job)

    def synchronize(self):
        self.driver.require_context()
        while self.work:
            self.work.pop(0)()
        for allocation in self.driver.allocations:
            allocation.check_guards()


class Event:
    def record(self, stream):
        stream.queue(lambda: setattr(self, "time", time.perf_counter()))

    def time_till(self, end):
        return 1e3 * (end.time - self.time)


class Function:
    def __init__(self, launch):
        self.launch = launch
        launch.restype = ctypes.c_bool

    def prepare(self, types):
        self.types = types
        return self

    def prepared_async_call(self, grid, block, stream, *arguments):
        packed, shape = struct.pack(self.types, *arguments), (ctypes.c_uint * 3)(*grid, block[0])

        def run():
            if not self.launch(packed, ctypes.c_size_t(len(packed)), shape):
                raise DriverError("wrong parameter size, or threads that disagree on a barrier")

        stream.queue(run)
