"""The stand-in driver's memory: neither zeroed nor endless, and an error to touch once freed."""

import ctypes
import threading

import numpy as np

_GUARD = 256
UNSET, _FREED = 0xCD, 0xDD
_KEPT_FREED = 16


class DriverError(Exception):
    pass


class Block:
    def __init__(self, size, kind):
        self.size, self.kind = size, kind  # device, pinned or mapped
        self.memory = np.full(size + 3 * _GUARD, UNSET, np.uint8)
        self.start = _GUARD + -self.memory.ctypes.data % _GUARD
        self.address = self.memory.ctypes.data + self.start

    def check_guards(self):
        assert (self.memory[: self.start] == UNSET).all(), "a write before an allocation"
        assert (self.memory[self.start + self.size :] == UNSET).all(), "a write past an allocation"


class Heap:
    def __init__(self):
        self.live, self.freed, self.made = {}, [], 0
        self.lock = threading.RLock()

    def allocate(self, size, kind):
        if size <= 0:
            raise DriverError("invalid value")
        block = Block(size, kind)
        with self.lock:
            self.live[block.address] = block
            self.made = block.serial = self.made + 1
        return block

    def free(self, block):
        with self.lock:
            del self.live[block.address]
            block.memory[:] = _FREED
            self.freed = [*self.freed[-_KEPT_FREED:], block]  # so that its address is not given out again soon

    def require(self, address, size=1, kinds=("device", "mapped")):
        for block in list(self.live.values()):
            if block.address <= address and address + size <= block.address + block.size and block.kind in kinds:
                return block
        raise DriverError(f"an illegal memory access: {size} bytes at {address:#x} are not {' or '.join(kinds)}")

    def check_guards(self):
        with self.lock:
            for block in list(self.live.values()):
                block.check_guards()


class Allocation:
    """What pycuda hands out. A page-locked array has one as its base."""

    def __init__(self, driver, size, kind):
        self.block = None
        self.driver, self.block = driver, driver.heap.allocate(size, kind)
        self.__array_interface__ = {"shape": (size,), "typestr": "|u1", "data": (int(self), False), "version": 3}

    def __int__(self):
        return self.block.address

    def get_device_pointer(self):
        if self.block.kind != "mapped":
            raise DriverError("invalid value: the memory is not mapped")
        return int(self)

    def __del__(self):
        if self.block:
            self.driver.freed_outside_context += self.driver.depth == 0
            self.driver.heap.free(self.block)


def array_at(address, shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)
