"""A stand-in for the driver calls that we make through ctypes, as real C function pointers."""

import ctypes
import itertools
from ctypes import POINTER, c_char_p, c_int, c_uint, c_ulonglong, c_void_p

from tests.stand_ins.memory import DriverError

_NAME = ctypes.create_string_buffer(b"CUDA_ERROR_STAND_IN")


class Libcuda:
    def __init__(self, driver):
        self.driver, self.objects, self.handles, self.launches = driver, {}, itertools.count(100), 0
        self.captures = 0
        for name, method, types in (
            ("cuStreamBeginCapture_v2", self._begin, (c_void_p, c_uint)),
            ("cuStreamEndCapture", self._end, (c_void_p, POINTER(c_void_p))),
            ("cuGraphInstantiateWithFlags", self._instantiate, (POINTER(c_void_p), c_void_p, c_ulonglong)),
            ("cuGraphLaunch", self._launch, (c_void_p, c_void_p)),
            ("cuGraphDestroy", self.objects.pop, (c_void_p,)),
            ("cuGraphExecDestroy", self.objects.pop, (c_void_p,)),
            ("cuEventCreate", lambda event, flags: self._keep(event, []), (POINTER(c_void_p), c_uint)),
            ("cuEventDestroy_v2", self.objects.pop, (c_void_p,)),
            ("cuEventRecord", self._record, (c_void_p, c_void_p)),
            ("cuStreamWaitEvent", self._wait, (c_void_p, c_void_p, c_uint)),
            ("cuPointerGetAttribute", self._ordinal, (c_void_p, c_uint, c_ulonglong)),
            ("cuGetErrorName", self._name, (c_uint, POINTER(c_char_p))),
        ):
            setattr(self, name, ctypes.CFUNCTYPE(c_int, *types)(self._guarded(method)))

    def _guarded(self, method):
        def call(*arguments):
            try:
                self.driver.require_context()
                method(*arguments)
            except (DriverError, KeyError):
                return 1
            return 0

        return call

    def _keep(self, pointer, value):
        pointer[0] = handle = next(self.handles)
        self.objects[handle] = value

    def _begin(self, handle, mode):
        stream = self.driver.streams[handle]
        # A blocking stream's capture breaks when torch uses the default one; a global one, at any thread's malloc.
        if stream.captured is not None or stream.flags != 1 or mode != 1:
            raise DriverError
        stream.captured, self.driver.local.capturing = [], stream

    def _end(self, handle, graph):
        stream = self.driver.streams[handle]
        jobs, invalid = stream.captured, stream.invalid
        stream.captured, stream.invalid, self.driver.local.capturing = None, False, None
        if jobs is None or invalid:
            raise DriverError
        self._keep(graph, jobs)

    def _instantiate(self, executable, graph, flags):
        self.captures += 1
        self._keep(executable, list(self.objects[graph]))

    def _launch(self, executable, handle):
        jobs = self.objects[executable]
        self.launches += 1
        self.driver.streams[handle].queue(lambda: [job() for job in jobs])

    def _record(self, event, handle):
        self.objects[event][:] = [self.driver.streams[handle]]

    def _wait(self, handle, event, flags):
        (earlier,) = self.objects[event]
        self.driver.streams[handle].queue(earlier.synchronize)

    def _ordinal(self, result, attribute, address):
        self.driver.heap.require(address)
        if attribute != 9:
            raise DriverError
        ctypes.cast(result, POINTER(c_int))[0] = 0

    def _name(self, status, name):
        ctypes.cast(name, POINTER(c_void_p))[0] = ctypes.addressof(_NAME)
