"""A network that costs nothing: its outputs for one frame, worked out on the CPU and left on the GPU.

What a frame then takes is the time spent outside the network, through the real CUDA graph.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np


class ReplayedNetwork:
    def __init__(self, maps: list[np.ndarray], driver: Any) -> None:
        self._maps, self._driver = maps, driver

    def sibling(self) -> "ReplayedNetwork":
        return self

    def capturable(self, stream: Any) -> bool:
        return True

    def resize(self, images: int, size: tuple[int, int]) -> list[tuple[int, ...]]:
        return [each.shape for each in self._maps]

    def bind(self, image: int, outputs: Sequence[int]) -> None:
        for address, each in zip(outputs, self._maps, strict=True):
            self._driver.memcpy_htod(address, each)
        self._driver.Context.synchronize()

    def enqueue(self, stream: Any) -> None:
        pass
