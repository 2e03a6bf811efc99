"""The usual way, to beat: the same network, with OpenCV before it and NumPy after it."""

import math

import numpy as np

from trtface.backends.gpu.lane import Program
from trtface.detections import Detections
from trtface.engine.gpu import Gpu
from trtface.geometry.passes import Pass, Size, resize, scale_size, scale_to_fit, size_of
from trtface.geometry.postprocess import Selection, postprocess


class Baseline:
    """It gets pinned memory, no allocation a frame, and our own post-processing twin. Needs the context current."""

    def __init__(self, gpu: Gpu, program: Program, selection: Selection, size: Size) -> None:
        self._driver = driver = gpu.driver
        self._contract, self._selection, self._size = program.contract, selection, size
        self._network, self._stream = program.make_network(), driver.Stream()
        self._shapes = [shape[1:] for shape in self._network.resize(1, size)]
        sizes = [3 * math.prod(size), *(4 * math.prod(shape) for shape in self._shapes)]
        self._host = [driver.pagelocked_empty(each, np.uint8) for each in sizes]
        self._device = [driver.mem_alloc(each) for each in sizes]
        self._network.bind(int(self._device[0]), [int(each) for each in self._device[1:]])

    def __call__(self, image: np.ndarray) -> Detections:
        view = Pass(scale_size(size_of(image), scale_to_fit(size_of(image), self._size)), self._size)
        self._host[0][:] = view.render(resize(image, view.scaled)).ravel()
        self._driver.memcpy_htod_async(self._device[0], self._host[0], self._stream)
        self._network.enqueue(self._stream)
        for host, device in zip(self._host[1:], self._device[1:], strict=True):
            self._driver.memcpy_dtoh_async(host, device, self._stream)
        self._stream.synchronize()
        maps = [host.view(np.float32).reshape(shape) for host, shape in zip(self._host[1:], self._shapes, strict=True)]
        return view.place(postprocess(maps, self._contract, self._selection), size_of(image))
