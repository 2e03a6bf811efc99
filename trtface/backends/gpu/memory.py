"""Page-locked memory, through which frames reach the GPU and results come back."""

from typing import Any

import numpy as np

from trtface.engine.gpu import Gpu

THREADS = 256  # in a block of the kernels of letterbox.cu
_ALIGNMENT = 256  # what TensorRT asks of a tensor's address
_FETCHED = 16  # bytes that a thread of `fetch` loads


def aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


class UploadBuffer:
    """What the CPU writes to `host`, the GPU reads at `address` after an upload.

    A Jetson's GPU could read `host` in place, but does not cache it. So the `fetch` kernel, if one is given, moves it
    in wide loads, and the letterbox's scattered reads are served by the cache.
    """

    def __init__(self, gpu: Gpu, size: int, fetch: Any | None) -> None:
        self._driver, self._fetch = gpu.driver, fetch
        self.host, self._mapped = _page_locked(gpu, size, mapped=fetch is not None)
        self._copy = gpu.driver.mem_alloc(size)
        self.address = int(self._copy)

    def upload(self, start: int, end: int, stream: Any) -> None:
        """Both are aligned."""
        if self._fetch is None:
            self._driver.memcpy_htod_async(self.address + start, self.host[start:end], stream)
            return
        count = (end - start) // _FETCHED
        shape = (-(-count // THREADS), 1), (THREADS, 1, 1)
        self._fetch.prepared_async_call(*shape, stream, self._mapped + start, self.address + start, count)


class DownloadBuffer:
    """What the GPU writes at `address`, the CPU reads in `host` after a download. A Jetson's GPU writes in place."""

    def __init__(self, gpu: Gpu, size: int) -> None:
        self._driver = gpu.driver
        self.host, mapped = _page_locked(gpu, size, mapped=gpu.integrated)
        self._copy = None if gpu.integrated else gpu.driver.mem_alloc(size)
        self.address = mapped if self._copy is None else int(self._copy)

    def download(self, stream: Any) -> None:
        if self._copy is not None:
            self._driver.memcpy_dtoh_async(self.host, self._copy, stream)


def _page_locked(gpu: Gpu, size: int, mapped: bool) -> tuple[np.ndarray, int]:
    """Bytes, and if they are mapped, their address on the GPU."""
    host = gpu.driver.pagelocked_empty(size, np.uint8, mem_flags=gpu.driver.host_alloc_flags.DEVICEMAP * mapped)
    return host, int(host.base.get_device_pointer()) if mapped else 0
