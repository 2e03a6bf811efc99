"""Frames in every layout, on which the letterbox kernel must match the CPU's, on a GPU and in emulation alike."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from trtface import NV12
from trtface.backends.dense import FramePass
from trtface.backends.gpu.letterbox import GpuLetterbox
from trtface.engine.gpu import Gpu
from trtface.geometry.passes import Pass, Size, resize
from trtface.pixels import Pixels


def to_nv12(bgr: np.ndarray) -> NV12:
    planar, height = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), len(bgr)
    return NV12(np.vstack([planar[:height], planar[height:].reshape(2, -1).T.reshape(height // 2, -1)]))


LAYOUTS: dict[str, Callable[[np.ndarray], Any]] = {
    "BGR": lambda bgr: bgr,
    "BGRx": lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA),
    "grey": lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY),
    "NV12": to_nv12,
}
PASSES: dict[str, tuple[Size, Pass]] = {
    "as it is": ((96, 64), Pass((96, 64), (96, 64))),
    "padded": ((70, 50), Pass((70, 50), (96, 64))),
    "an unscaled tile": ((200, 90), Pass((200, 90), (96, 64), origin=(108, 40))),
    "an unscaled tile at an odd place": ((200, 90), Pass((200, 90), (96, 64), origin=(107, 3))),
    "shrunk": ((150, 90), Pass((96, 58), (96, 64))),
    "halved three times": ((1002, 614), Pass((96, 59), (96, 64))),
    "enlarged and mirrored": ((40, 30), Pass((85, 64), (96, 64), mirrored=True)),
    "a tile": ((300, 200), Pass((200, 133), (96, 64), origin=(130, 90))),
}


class OnDevice:
    """A copy of an array in GPU memory, with padded rows, as a decoder would give it."""

    def __init__(self, gpu: Gpu, array: np.ndarray, stream: int | None = None) -> None:
        rows = np.pad(array.reshape(len(array), -1), ((0, 0), (0, 13)), constant_values=99)
        self.memory = gpu.driver.mem_alloc(rows.nbytes)
        gpu.driver.memcpy_htod(self.memory, rows)
        self.__cuda_array_interface__ = {
            "shape": array.shape,
            "typestr": "|u1",
            "data": (int(self.memory), False),
            "strides": (rows.shape[1], *np.ascontiguousarray(array).strides[1:]),
            "stream": stream,
            "version": 3,
        }


def check_letterbox(gpu: Gpu, kernels: bytes, layout: str, cases: list[tuple[Size, Pass]]) -> None:
    """As one batch, in which every second frame is on the GPU already."""
    rng, views, expected = np.random.default_rng(0), [], []
    for index, (size, plan) in enumerate(cases):
        frame = LAYOUTS[layout](rng.integers(0, 256, (size[1], size[0], 3), np.uint8))
        expected.append(plan.render(resize(Pixels.of(frame).bgr(), plan.scaled)))
        if index % 2:
            frame = NV12(OnDevice(gpu, frame.data)) if isinstance(frame, NV12) else OnDevice(gpu, frame)
        views.append(FramePass(Pixels.of(frame), plan))
    found, module, stream = np.empty_like(expected), gpu.driver.module_from_buffer(kernels), gpu.driver.Stream()
    target, letterbox = gpu.driver.mem_alloc(found.nbytes), GpuLetterbox(gpu, module, len(views))
    work = letterbox.stage([views], int(target))
    letterbox.upload(work, stream)
    letterbox.launch(work.batches[0], stream)
    stream.synchronize()
    gpu.driver.memcpy_dtoh(found, target)
    np.testing.assert_allclose(found.astype(int), expected, atol=2)
