"""A pass on the GPU: upload, network and kernels on one stream, so that only final boxes come back."""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from trtface.backends.gpu_postprocess import DeviceMap, GpuPostprocess, count_anchors
from trtface.constants import DEFAULT_SIZE
from trtface.engine.gpu import Gpu
from trtface.geometry.anchors import Level
from trtface.geometry.passes import Size, size_of
from trtface.geometry.planner import LARGEST_CANVAS, Canvases
from trtface.geometry.postprocess import Scored, Selection


class GpuNetwork(Protocol):
    def resize(self, size: Size) -> list[tuple[int, ...]]:
        """Take images of this size from now on. Gives the shape of each level's output."""

    def bind(self, image: int, outputs: Sequence[int]) -> None:
        """Read and write at these device addresses from now on."""

    def enqueue(self, stream: Any) -> None:
        """Queue the network on this pycuda stream."""


class GpuBackend:
    name = "tensorrt"

    def __init__(
        self,
        gpu: Gpu,
        make_network: Callable[[], GpuNetwork],
        kernels: bytes,
        levels: Sequence[Level],
        precision: str,
        selection: Selection,
        canvases: Canvases,
    ) -> None:
        self.precision, self.canvases, self._gpu = precision, canvases, gpu
        with gpu.current():
            largest = canvases.fixed or (LARGEST_CANVAS, LARGEST_CANVAS)
            self._held = [_Pipeline(gpu, make_network(), kernels, levels, selection, largest)]
        self._release = weakref.finalize(self, _release, gpu, self._held)
        width, height = canvases.fixed or DEFAULT_SIZE
        self(np.zeros((height, width, 3), np.uint8))  # CUDA and TensorRT finish loading on first use

    def __call__(self, canvas: np.ndarray) -> Scored:
        with self._gpu.current():
            return self._held[0].run(canvas)

    def close(self) -> None:
        self._release()


class _Pipeline:
    """Everything that lives on the GPU, allocated once for the largest canvas."""

    def __init__(
        self, gpu: Gpu, network: GpuNetwork, kernels: bytes, levels: Sequence[Level], selection: Selection, size: Size
    ) -> None:
        self._driver = driver = gpu.driver
        self._network, self._levels = network, levels
        self._stream = driver.Stream()
        self._pinned = driver.pagelocked_empty(3 * math.prod(size), np.uint8)
        self._image = driver.mem_alloc(self._pinned.nbytes)
        self._outputs = [driver.mem_alloc(4 * math.prod(shape)) for shape in network.resize(size)]
        network.bind(int(self._image), [int(output) for output in self._outputs])
        self._resize(size)
        self._postprocess = GpuPostprocess(driver, kernels, selection, count_anchors(self._maps))

    def run(self, canvas: np.ndarray) -> Scored:
        if size_of(canvas) != self._size:
            self._resize(size_of(canvas))
        pinned = self._pinned[: canvas.size]
        pinned[:] = canvas.ravel()
        try:
            self._driver.memcpy_htod_async(self._image, pinned, self._stream)
            self._network.enqueue(self._stream)
            self._postprocess.launch(self._maps, self._stream)
            return self._postprocess.fetch(self._stream)[0]
        except BaseException:
            self._stream.synchronize()  # the next call reuses these buffers
            self._postprocess.reset()
            raise

    def _resize(self, size: Size) -> None:
        parts = zip(self._levels, self._outputs, self._network.resize(size), strict=True)
        self._maps = [DeviceMap(level, int(output), *shape[2:]) for level, output, shape in parts]
        self._size = size


def _release(gpu: Gpu, held: list[_Pipeline]) -> None:
    """pycuda and TensorRT objects leak, or worse, unless they are dropped in their own context."""
    with gpu.current():
        held.clear()
