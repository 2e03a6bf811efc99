"""One stream, with all that a frame needs on its way through the GPU. Every call needs the context current."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from trtface.backends.dense import FramePass
from trtface.backends.gpu import libcuda
from trtface.backends.gpu.letterbox import MOST_BATCHES, GpuLetterbox, Shape, Work
from trtface.backends.gpu.networks import GpuNetwork, NetworksByShape
from trtface.backends.gpu.postprocess import GpuPostprocess, OutputBuffers
from trtface.backends.stopwatch import Stopwatch
from trtface.contract import Contract
from trtface.detections import Detections
from trtface.engine.gpu import Gpu
from trtface.engine.manifest import KERNEL_INTERFACE
from trtface.errors import TrtfaceError
from trtface.geometry.passes import Size
from trtface.geometry.postprocess import Selection

Batches = Sequence[Sequence[FramePass]]  # the passes of a batch share a canvas size
_MOST_GRAPHS = 16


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
    """Runs all the passes over a frame as one CUDA graph. It allocates only for a size that it has not met."""

    def __init__(self, gpu: Gpu, program: Program, selection: Selection, largest: Size) -> None:
        driver, contract, batch, interface = gpu.driver, program.contract, program.batch, program.kernel_interface
        self._gpu, self._ends_in_plugin = gpu, program.ends_in_plugin
        self._stream = driver.Stream(libcuda.CU_STREAM_NON_BLOCKING)  # apart from the default stream, which torch uses
        self._module = driver.module_from_buffer(program.kernels)
        self._letterbox = GpuLetterbox(gpu, self._module, batch, interface)
        self._canvas = driver.mem_alloc(3 * batch * math.prod(largest))
        self._make_results = partial(OutputBuffers, gpu, selection.max_faces, batch, contract.landmarks)
        self._results = [self._make_results()]  # one for each batch of a launch
        outputs = self._results[0].addresses if program.ends_in_plugin else None
        self._networks = NetworksByShape(
            gpu, program.make_network(), contract, Shape(batch, largest), int(self._canvas), outputs
        )
        self._postprocess = GpuPostprocess(
            gpu, self._module, contract, selection, self._networks.most_anchors, batch, self._stream, interface
        )
        self._graphs: dict[Work, libcuda.Graph] = {}  # the least recently used first
        self.can_capture = True
        self._fence = libcuda.Fence()

    def run(self, batches: Batches, min_logit: float, stopwatch: Stopwatch) -> list[Detections]:
        found: list[Detections] = []
        with self._recovering():
            for work in self._stage(batches, min_logit):
                stopwatch.lap("stage")
                if stopwatch.stages is not None:
                    self._enqueue_timed(work, stopwatch)
                elif graph := self._graph(work):
                    graph.launch()
                else:
                    self._enqueue(work)
                self._stream.synchronize()
                for batch, results in zip(work.batches, self._results, strict=False):
                    found += results.read(batch.shape.images)
        return found

    def prepare(self, batches: Batches, min_logit: float) -> None:
        """Do now the allocating, first run and capture that these batches would cause."""
        with self._recovering():
            for work in self._stage(batches, min_logit):
                if not self._is_warm(work):
                    self._enqueue(work)
                    self._stream.synchronize()
                self._graph(work)

    def close(self) -> None:
        while self._graphs:
            self._graphs.popitem()[1].destroy()
        self._fence.destroy()
        # Now, in this context: a traceback may keep the lane itself alive for much longer.
        self._networks.close()
        del self._letterbox, self._postprocess, self._results, self._canvas, self._module, self._stream

    @contextmanager
    def _recovering(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with suppress(self._gpu.driver.Error):
                self._postprocess.reset()
                self._stream.synchronize()  # the next call reuses these buffers
            raise
        finally:
            self._letterbox.forget()

    def _stage(self, batches: Batches, min_logit: float) -> Iterator[Work]:
        """One launch, unless the photo is huge. Each must finish before the next is staged."""
        for memory in filter(None, dict.fromkeys(each.frame.device for passes in batches for each in passes)):
            if libcuda.device_of(memory.address) != self._gpu.index:
                raise TrtfaceError(f"This frame is not on GPU {self._gpu.index}.", "Move it there, or set `device`.")
            if memory.stream is not None:
                self._fence.order(memory.stream, self._stream.handle)
        most = 1 if self._ends_in_plugin else MOST_BATCHES  # a plugin writes every batch's boxes to one place
        for start in range(0, len(batches), most):
            work = self._letterbox.stage(batches[start : start + most], int(self._canvas))
            for batch in work.batches:
                self._networks.provide(batch.shape, self._drop_graphs)
            while len(self._results) < len(work.batches):
                self._results.append(self._make_results())
            yield work._replace(min_logit=min_logit)

    def _steps(self, work: Work) -> Iterator[str]:
        """Queues each step, and then gives its name."""
        self._letterbox.upload(work, self._stream)
        yield "upload"
        for batch, results in zip(work.batches, self._results, strict=False):
            self._letterbox.launch(batch, self._stream)
            yield "letterbox"
            maps = self._networks.enqueue(batch.shape, self._stream)
            yield "network"
            if maps:
                self._postprocess.launch(maps, batch.shape.images, results, work.min_logit)
            yield "postprocess"
            results.buffer.download(self._stream)
            yield "download"

    def _enqueue(self, work: Work) -> None:
        for _ in self._steps(work):
            pass

    def _enqueue_timed(self, work: Work, stopwatch: Stopwatch) -> None:
        def mark() -> Any:
            (event := self._gpu.driver.Event()).record(self._stream)
            return event

        marks = [("", mark()), *((stage, mark()) for stage in self._steps(work))]
        self._stream.synchronize()
        for (_, start), (stage, end) in pairwise(marks):
            stopwatch.credit(stage, start.time_till(end) / 1e3)

    def _is_warm(self, work: Work) -> bool:
        return all(self._networks.has_run(batch.shape) for batch in work.batches)

    def _graph(self, work: Work) -> libcuda.Graph | None:
        """None the first time that a shape comes, because TensorRT must run one before it can be captured."""
        graph = self._graphs.pop(work, None)
        if graph is None and self.can_capture and self._is_warm(work):
            graph = self._capture(work)
        if graph:
            self._graphs[work] = graph
            if len(self._graphs) > _MOST_GRAPHS:
                self._graphs.pop(next(iter(self._graphs))).destroy()
        return graph

    def _capture(self, work: Work) -> libcuda.Graph | None:
        reason = "This network cannot be captured; if its engine is old, build it again."
        try:
            if all(self._networks.capturable(batch.shape, self._stream) for batch in work.batches):
                return libcuda.Graph(self._stream.handle, partial(self._enqueue, work))
        except (TrtfaceError, self._gpu.driver.Error) as error:
            self._enqueue(work)  # if this fails too, the capture was not at fault
            self._stream.synchronize()
            reason = str(error)
        self.can_capture = False
        logging.getLogger("trtface").warning(f"Running without a CUDA graph, which is slower. {reason}")
        return None

    def _drop_graphs(self, shape: Shape) -> None:
        for work in [work for work in self._graphs if any(batch.shape == shape for batch in work.batches)]:
            self._graphs.pop(work).destroy()
