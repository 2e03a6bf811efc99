"""The network in torch, for running the real GPU backend where TensorRT is absent."""

import copy
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch

from trtface.networks.checkpoint import Checkpoint
from trtface.training.module import NetworkModule


class TorchNetwork:
    """torch allocates as it runs, so it cannot be captured into our graph, and the lane uses plain launches."""

    def __init__(self, checkpoint: Checkpoint, driver: Any, device: str) -> None:
        torch.backends.cudnn.allow_tf32 = False
        self._module = NetworkModule(checkpoint.network, checkpoint.weights).to(device).eval().requires_grad_(False)
        self._driver, self._device = driver, device

    def sibling(self) -> "TorchNetwork":
        return copy.copy(self)

    def capturable(self, stream: Any) -> bool:
        return False

    def resize(self, images: int, size: tuple[int, int]) -> list[tuple[int, ...]]:
        self._image = torch.zeros((images, size[1], size[0], 3), dtype=torch.uint8, device=self._device)
        shapes = [tuple(output.shape) for output in self._module(self._image)]
        self._driver.Context.synchronize()
        return shapes

    def bind(self, image: int, outputs: Sequence[int]) -> None:
        self._source, self._targets = image, outputs

    def enqueue(self, stream: Any) -> None:
        self._driver.memcpy_dtod_async(self._image.data_ptr(), self._source, self._image.nbytes, stream)
        stream.synchronize()
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.handle)) if self._device != "cpu" else nullcontext():
            self._outputs = [output.contiguous() for output in self._module(self._image)]
        for target, output in zip(self._targets, self._outputs, strict=True):
            self._driver.memcpy_dtod_async(target, output.data_ptr(), output.nbytes, stream)
