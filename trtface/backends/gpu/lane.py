"""One stream, with all that a frame needs on its way through the GPU. Every call needs the context current."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

from trtface.backends.dense import FramePass
from trtface.backends.gpu import libcuda
from trtface.backends.gpu.letterbox import GpuLetterbox, Work
from trtface.backends.gpu.postprocess import DeviceMap, GpuPostprocess, OutputBuffers, count_anchors
from trtface.backends.stopwatch import Stopwatch
from trtface.contract import Contract
from trtface.detections import Detections
from trtface.engine.gpu import Gpu
from trtface.engine.manifest import KERNEL_INTERFACE
from trtface.errors import TrtfaceError
from trtface.geometry.passes import Size
from trtface.geometry.postprocess import Selection

_MOST_GRAPHS = 8


class GpuNetwork(Protocol):
    def resize(self, images: int, size: Size) -> list[tuple[int, ...]]:
        """Take this many images of this size from now on. Gives the shape of each output."""

    def bind(self, image: int, outputs: Sequence[int]) -> None:
        """Read and write at these device addresses from now on."""

    def enqueue(self, stream: Any) -> None:
        """Queue the network on this pycuda stream."""


@dataclass(frozen=True)
class Program:
    """What each lane runs."""

    make_network: Callable[[], GpuNetwork]
    kernels: bytes
    contract: Contract
    batch: int = 1
    ends_in_plugin: bool = False  # the network then outputs final boxes, and not maps
    kernel_interface: int = KERNEL_INTERFACE
    release: Callable[[], None] = lambda: None  # frees what the networks share, after them


class Lane:
    """Its memory is allocated once, for the largest canvas; only a frame larger than any before adds to it."""

    def __init__(self, gpu: Gpu, program: Program, selection: Selection, largest: Size) -> None:
        driver, self._gpu, self._levels = gpu.driver, gpu, () if program.ends_in_plugin else program.contract.levels
        self._stream = driver.Stream(libcuda.CU_STREAM_NON_BLOCKING)  # apart from the default stream, which torch uses
        self._module = driver.module_from_buffer(program.kernels)
        self._letterbox = GpuLetterbox(gpu, self._module, program.batch)
        self._canvas = driver.mem_alloc(3 * program.batch * math.prod(largest))
        self._results = OutputBuffers(gpu, selection.max_faces, program.batch, program.contract.landmarks)
        self._network = program.make_network()
        shapes = self._network.resize(program.batch, largest)
        self._outputs = [driver.mem_alloc(4 * math.prod(shape)) for shape in shapes] if self._levels else []
        self._network.bind(int(self._canvas), [int(each) for each in self._outputs] or self._results.addresses)
        self._graphs: dict[Work, libcuda.Graph | None] = {}  # None: it has run once
        self._reshape(program.batch, largest)
        anchors = max(count_anchors(self._maps), 1)
        self._postprocess = GpuPostprocess(
            gpu,
            self._module,
            program.contract,
            selection,
            anchors,
            program.batch,
            self._stream,
            program.kernel_interface,
        )
        self._events = [driver.Event() for _ in range(6)]
        self.can_capture = True
        self._fence = libcuda.Fence()

    def run(self, batches: Sequence[Sequence[FramePass]], stopwatch: Stopwatch) -> list[Detections]:
        try:
            return [found for passes in batches for found in self._run(passes, stopwatch)]
        except BaseException:
            with suppress(self._gpu.driver.Error):
                self._postprocess.reset()
                self._stream.synchronize()  # the next call reuses these buffers
            raise
        finally:
            self._letterbox.forget()

    def close(self) -> None:
        self._drop_graphs()
        self._fence.destroy()
        # Now, in this context: a traceback may keep the lane itself alive for much longer.
        del self._network, self._letterbox, self._postprocess, self._results, self._outputs, self._canvas
        del self._events, self._module, self._stream

    def _run(self, passes: Sequence[FramePass], stopwatch: Stopwatch) -> list[Detections]:
        for memory in filter(None, (each.frame.device for each in passes)):
            if libcuda.device_of(memory.address) != self._gpu.index:
                raise TrtfaceError(f"This frame is not on GPU {self._gpu.index}.", "Move it there, or set `device`.")
            if memory.stream is not None:
                self._fence.order(memory.stream, self._stream.handle)
        work = self._letterbox.stage(passes, int(self._canvas))
        if (work.images, work.canvas) != self._shape:
            self._reshape(work.images, work.canvas)
        stopwatch.lap("stage")
        if stopwatch.stages is None:
            self._launch(work)
            self._stream.synchronize()
        else:
            self._run_timed(work, stopwatch)
        return self._results.read(work.images)

    def _steps(self, work: Work) -> dict[str, Callable[[], None]]:
        stream, maps, results = self._stream, self._maps, self._results
        return {
            "upload": lambda: self._letterbox.upload(work, stream),
            "letterbox": lambda: self._letterbox.launch(work, stream),
            "network": lambda: self._network.enqueue(stream),
            "postprocess": lambda: self._postprocess.launch(maps, work.images, results) if maps else None,
            "download": lambda: results.buffer.download(stream),
        }

    def _launch(self, work: Work) -> None:
        """As a graph from the second time on. TensorRT must run a shape once before it can be captured."""
        if graph := self._graphs.get(work):
            return graph.launch()

        def enqueue() -> None:
            for step in self._steps(work).values():
                step()

        if work in self._graphs and self.can_capture:
            try:
                graph = self._graphs[work] = libcuda.Graph(self._stream.handle, enqueue)
                return graph.launch()
            except (TrtfaceError, self._gpu.driver.Error) as error:
                enqueue()  # if this fails too, the capture was not at fault
                self.can_capture = False
                logging.getLogger("trtface").warning(f"Running without a CUDA graph, which is slower. {error}")
                return None
        enqueue()
        if len(self._graphs) >= _MOST_GRAPHS:
            self._drop_graphs()
        self._graphs[work] = None
        return None

    def _run_timed(self, work: Work, stopwatch: Stopwatch) -> None:
        steps = self._steps(work)
        self._events[0].record(self._stream)
        for step, event in zip(steps.values(), self._events[1:], strict=True):
            step()
            event.record(self._stream)
        self._stream.synchronize()
        for stage, (start, end) in zip(steps, pairwise(self._events), strict=True):
            stopwatch.credit(stage, start.time_till(end) / 1e3)

    def _reshape(self, images: int, size: Size) -> None:
        self._drop_graphs()  # they hold the state of TensorRT's context, which a new shape changes
        self._shape: tuple[int, Size] | None = None
        parts = zip(self._levels, self._outputs, self._network.resize(images, size), strict=False)
        self._maps = [DeviceMap(level, int(output), *shape[2:]) for level, output, shape in parts]
        self._shape = images, size

    def _drop_graphs(self) -> None:
        while self._graphs:
            if graph := self._graphs.popitem()[1]:
                graph.destroy()
