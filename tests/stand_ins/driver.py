"""A stand-in for `pycuda.driver` that runs the real kernel source on the host. It tests our logic only.

It is strict where the real one is: calls need a pushed context and the process that started CUDA, queued work
happens only at a synchronisation, copies need page-locked memory, and a capture forbids what CUDA forbids.
"""

import ctypes
import os
import struct
import threading
import time
import weakref
from types import SimpleNamespace

import numpy as np

from tests.stand_ins.memory import Allocation, DriverError, Heap

LEGACY_STREAM = 1
_one_kernel_at_a_time = threading.RLock()  # the emulation's shared memory is static


class Driver:
    Error = DriverError
    host_alloc_flags = SimpleNamespace(DEVICEMAP=2)
    device_attribute = SimpleNamespace(MULTIPROCESSOR_COUNT="multiprocessors", INTEGRATED="integrated")

    def __init__(self, library):
        driver = self
        self.library, self.local, self.heap = ctypes.CDLL(str(library)), threading.local(), Heap()
        self.gpu = SimpleNamespace(name="Orin", capability=(8, 7), multiprocessors=8, integrated=0, memory=8 << 30)
        self.streams = weakref.WeakValueDictionary()
        self.streams[LEGACY_STREAM] = self.legacy_stream = Stream(self, 0)
        self.process = None
        self.freed_outside_context = self.bytes_uploaded = self.bytes_downloaded = self.calls_queued = self.waits = 0

        class Context:
            def push(self):
                driver.require_process()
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
            name = staticmethod(lambda: driver.gpu.name)
            compute_capability = staticmethod(lambda: driver.gpu.capability)
            total_memory = staticmethod(lambda: driver.gpu.memory)
            get_attribute = staticmethod(lambda attribute: getattr(driver.gpu, attribute))
            retain_primary_context = staticmethod(Context)

            def __init__(self, index):
                assert index == 0

        self.Context, self.Device, self.Event = Context, Device, Event

    @property
    def depth(self):
        return getattr(self.local, "depth", 0)

    def require_process(self):
        if self.process != os.getpid():
            raise DriverError("initialization error")

    def require_context(self):
        self.require_process()
        if self.depth == 0:
            raise DriverError("invalid device context")

    def forbid_in_capture(self):
        self.require_context()
        if stream := getattr(self.local, "capturing", None):
            stream.invalidate()

    def init(self):
        self.process = self.process or os.getpid()
        self.require_process()

    def Stream(self, flags=0):  # noqa: N802
        self.require_context()
        stream = Stream(self, flags)
        self.streams[stream.handle] = stream
        return stream

    def mem_alloc(self, size):
        self.forbid_in_capture()
        return Allocation(self, size, "device")

    def pagelocked_empty(self, size, dtype, mem_flags=0):
        self.forbid_in_capture()
        assert dtype == np.uint8
        return np.asarray(Allocation(self, size, "mapped" if mem_flags & 2 else "pinned"))

    def memcpy_htod(self, target, array):
        self.forbid_in_capture()
        self.write(int(target), array)

    def memcpy_dtoh(self, array, source):
        self.forbid_in_capture()
        self.heap.require(int(source), array.nbytes)
        ctypes.memmove(array.ctypes.data, int(source), array.nbytes)

    def write(self, target, array):
        self.heap.require(target, array.nbytes)
        ctypes.memmove(target, np.ascontiguousarray(array).ctypes.data, array.nbytes)

    def memset_d32_async(self, target, value, count, stream):
        target = int(target)
        stream.queue(lambda: self.write(target, np.full(count, value, np.uint32)))

    def memcpy_htod_async(self, target, array, stream):
        self._copy(int(target), "device", array.ctypes.data, "pinned", array.nbytes, stream, "bytes_uploaded")

    def memcpy_dtoh_async(self, array, source, stream):
        self._copy(array.ctypes.data, "pinned", int(source), "device", array.nbytes, stream, "bytes_downloaded")

    def memcpy_dtod_async(self, target, source, size, stream):
        stream.queue(lambda: ctypes.memmove(target, source, size))  # one end is torch's

    def _copy(self, target, target_kind, source, source_kind, size, stream, counter):
        def run():  # it holds addresses alone, as CUDA does, so that an array freed too early shows
            self.heap.require(target, size, [target_kind])
            self.heap.require(source, size, [source_kind])
            ctypes.memmove(target, source, size)
            setattr(self, counter, getattr(self, counter) + size)

        stream.queue(run)

    def module_from_buffer(self, image):
        self.forbid_in_capture()
        assert image
        return self

    def get_function(self, name):
        return Function(self, name)


class Stream:
    def __init__(self, driver, flags):
        self.driver, self.flags, self.handle, self.work = driver, flags, id(self), []
        self.captured, self.invalid = None, False

    def queue(self, job):
        self.driver.require_context()
        if self.invalid:
            raise DriverError("operation failed due to a previous error during capture")
        self.driver.calls_queued += 1
        (self.work if self.captured is None else self.captured).append(job)

    def invalidate(self):
        self.invalid = True
        raise DriverError("operation not permitted when stream is capturing")

    def synchronize(self):
        self.driver.require_context()
        if self.captured is not None:
            self.invalidate()
        self.driver.waits += 1
        while self.work:
            self.work.pop(0)()
        self.driver.heap.check_guards()


class Event:
    def record(self, stream):
        stream.queue(lambda: setattr(self, "time", time.perf_counter()))

    def time_till(self, end):
        return 1e3 * (end.time - self.time)


class Function:
    def __init__(self, driver, name):
        self.driver, self.name, self.launch = driver, name, getattr(driver.library, f"launch_{name}")
        self.launch.restype = ctypes.c_bool

    def prepare(self, types):
        self.types = types
        return self

    def prepared_async_call(self, grid, block, stream, *arguments):
        packed, shape = struct.pack(self.types, *arguments), (ctypes.c_uint * 3)(*grid, block[0])
        kinds = [kind for kind in self.types if kind.isalpha()]
        pointers = [value for kind, value in zip(kinds, arguments, strict=True) if kind == "P"]
        if not (all(grid) and grid[1] < 65536):
            raise DriverError("invalid value")

        def run():
            for pointer in pointers:
                if pointer:  # an output that the model lacks is null
                    self.driver.heap.require(pointer)
            if self.name == "letterbox":
                self._require_jobs(pointers[0], grid[1])
            if self.name == "fetch":
                self._require_fetch(*arguments, grid[0] * block[0])
            with _one_kernel_at_a_time:
                if not self.launch(packed, ctypes.c_size_t(len(packed)), shape):
                    raise DriverError("wrong parameter size, or threads that disagree on a barrier")

        stream.queue(run)

    def _require_fetch(self, source, target, count, threads):
        assert source % 16 == target % 16 == 0 < count <= threads
        self.driver.heap.require(source, 16 * count, ["mapped"])
        self.driver.heap.require(target, 16 * count, ["device"])
        self.driver.bytes_uploaded += 16 * count

    def _require_jobs(self, address, count):
        """Mapped memory would work on a Jetson, but uncached, so the letterbox may not read it."""
        self.driver.heap.require(address, 64 * count, ["device"])
        for source, target, pitch, layout, width, height, *rest in struct.iter_unpack(
            "QQ11i4x", ctypes.string_at(address, 64 * count)
        ):
            if written := 3 * rest[2] * rest[3]:
                rows = height * 3 // 2 if layout == 3 else height
                self.driver.heap.require(source, pitch * (rows - 1) + width * (3, 4, 1, 1)[layout], ["device"])
                self.driver.heap.require(target, written)
