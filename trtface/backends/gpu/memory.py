"""Memory that both processors see."""

from typing import Any

import numpy as np

from trtface.engine.gpu import Gpu

_ALIGNMENT = 256  # what TensorRT asks of a tensor's address


def aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


class SharedBuffer:
    """Mapped where the GPU shares the CPU's memory, as on a Jetson; else pinned, with a copy on the GPU."""

    def __init__(self, gpu: Gpu, size: int) -> None:
        self._driver = driver = gpu.driver
        flags = driver.host_alloc_flags.DEVICEMAP if gpu.integrated else 0
        self.host: np.ndarray = driver.pagelocked_empty(size, np.uint8, mem_flags=flags)
        self._copy = None if gpu.integrated else driver.mem_alloc(size)
        mapping: Any = self.host.base
        self.address = int(mapping.get_device_pointer() if self._copy is None else self._copy)

    def upload(self, size: int, stream: Any) -> None:
        if self._copy is not None:
            self._driver.memcpy_htod_async(self._copy, self.host[:size], stream)

    def download(self, stream: Any) -> None:
        if self._copy is not None:
            self._driver.memcpy_dtoh_async(self.host, self._copy, stream)
