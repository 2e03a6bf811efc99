"""A network for each input shape that a lane runs. Every call here needs the GPU's context current.

A CUDA graph holds the state of TensorRT's execution context, which a new shape changes. So for one graph to hold
passes of several shapes, each shape needs a context of its own.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from trtface.backends.gpu.letterbox import MOST_BATCHES, Shape
from trtface.backends.gpu.postprocess import DeviceMap, count_anchors
from trtface.contract import Contract
from trtface.engine.gpu import Gpu
from trtface.geometry.passes import Size


class GpuNetwork(Protocol):
    def sibling(self) -> "GpuNetwork":
        """Another, which never runs at the same time as this one, and so may share its scratch memory."""

    def resize(self, images: int, size: Size) -> list[tuple[int, ...]]:
        """Take this many images of this size from now on. Gives the shape of each output."""

    def bind(self, image: int, outputs: Sequence[int]) -> None:
        """Read and write at these device addresses from now on."""

    def capturable(self, stream: Any) -> bool:
        """False if `enqueue` is known not to work inside a CUDA graph."""

    def enqueue(self, stream: Any) -> None:
        """Queue the network on this pycuda stream."""


@dataclass
class _Shaped:
    network: GpuNetwork
    maps: list[DeviceMap]
    has_run: bool = False


class NetworksByShape:
    """They run one after another, so all read the same canvas and write the same outputs."""

    def __init__(
        self, gpu: Gpu, first: GpuNetwork, contract: Contract, largest: Shape, canvas: int, boxes: list[int] | None
    ) -> None:
        """`boxes` is where a network that ends in the plugin writes. Any other writes maps, to memory made here."""
        shapes = first.resize(*largest)
        self._levels = () if boxes else contract.levels
        self._memory = [] if boxes else [gpu.driver.mem_alloc(4 * math.prod(shape)) for shape in shapes]
        self._canvas, self._outputs = canvas, boxes or [int(each) for each in self._memory]
        self.most_anchors = max(count_anchors(self._maps(shapes)), 1)
        first.bind(canvas, self._outputs)
        self._spare = [first]
        self._shaped: dict[Shape, _Shaped] = {}  # the least recently used first

    def provide(self, shape: Shape, retiring: Callable[[Shape], None]) -> None:
        """Have a network for this shape. If it has to take another shape's, `retiring` is told first."""
        if shape in self._shaped:
            self._shaped[shape] = self._shaped.pop(shape)
            return
        if not self._spare:
            oldest = next(iter(self._shaped))
            if len(self._shaped) < MOST_BATCHES:
                network = self._shaped[oldest].network.sibling()
                network.bind(self._canvas, self._outputs)
            else:
                retiring(oldest)
                network = self._shaped.pop(oldest).network
            self._spare.append(network)
        maps = self._maps(self._spare[0].resize(*shape))  # if this fails, the network stays spare
        self._shaped[shape] = _Shaped(self._spare.pop(), maps)

    def has_run(self, shape: Shape) -> bool:
        return self._shaped[shape].has_run

    def capturable(self, shape: Shape, stream: Any) -> bool:
        return self._shaped[shape].network.capturable(stream)

    def enqueue(self, shape: Shape, stream: Any) -> list[DeviceMap]:
        shaped = self._shaped[shape]
        shaped.network.enqueue(stream)
        shaped.has_run = True
        return shaped.maps

    def close(self) -> None:
        for holder in (self._shaped, self._spare, self._memory):
            holder.clear()

    def _maps(self, shapes: list[tuple[int, ...]]) -> list[DeviceMap]:
        parts = zip(self._levels, self._outputs, shapes, strict=False)
        return [DeviceMap(level, address, *shape[2:]) for level, address, shape in parts]
