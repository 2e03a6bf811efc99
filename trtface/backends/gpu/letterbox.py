"""Launching cpp_plugins/letterbox.cu. Every call here needs the GPU's context current."""

import math
import struct
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from trtface.backends.dense import FramePass
from trtface.backends.gpu.memory import THREADS, UploadBuffer, aligned
from trtface.engine.gpu import Gpu
from trtface.engine.manifest import KERNEL_INTERFACE
from trtface.geometry.passes import Pass, Size, halvings
from trtface.pixels import Layout, Pixels

MOST_BATCHES = 16  # in one launch. A 4K frame has 11 passes
_JOB = struct.Struct("QQ11i4x")  # the kernel's Resize
_PIXELS_A_THREAD = 4
_MOST_ROUNDS = 20  # halvings, and the last resize
_USUAL_FRAME = (1920, 1080)


class _Source(NamedTuple):
    address: int
    pitch: int
    layout: Layout
    size: Size


class Shape(NamedTuple):
    """Of the network's input."""

    images: int
    canvas: Size


class Batch(NamedTuple):
    shape: Shape
    rounds: int  # of the kernel, each with a job for every image
    jobs: int  # the address of the first


class Work(NamedTuple):
    """All that a CUDA graph depends on. The rest is in the table of jobs."""

    batches: tuple[Batch, ...]
    upload: tuple[int, int]
    generation: int  # of the buffers
    min_logit: float | None = None  # the lane's choice, which is lower for a video


class GpuLetterbox:
    def __init__(self, gpu: Gpu, module: Any, batch: int, interface: int = KERNEL_INTERFACE) -> None:
        self._gpu, self._kernel = gpu, module.get_function("letterbox").prepare("P")
        self._fetch = module.get_function("fetch").prepare("PPq") if gpu.integrated and interface > 1 else None
        # The table of jobs ends where the frames begin, so that one upload takes both.
        self._frames_start = aligned(_JOB.size * _MOST_ROUNDS * MOST_BATCHES * batch)
        self._staging = UploadBuffer(gpu, self._frames_start + _room(_USUAL_FRAME) * batch, self._fetch)
        self._scratch_size = _room(_USUAL_FRAME) // 4 * batch
        self._scratch = gpu.driver.mem_alloc(self._scratch_size)
        self._generation = 0
        self._resident: dict[Pixels, _Source] = {}

    def forget(self) -> None:
        """The caller may now change or free its frames."""
        self._resident = {}

    def stage(self, batches: Sequence[Sequence[FramePass]], target: int) -> Work:
        """Make ready to write each batch's canvases, which share a size, one after another at `target`."""
        end = self._stage_frames(list(dict.fromkeys(each.frame for passes in batches for each in passes)))
        chains = [[halvings(frame.size, plan.scaled) for frame, plan in passes] for passes in batches]
        needed = max(sum(aligned(3 * math.prod(size)) for chain in each for size in chain) for each in chains)
        if needed > self._scratch_size:
            self._scratch, self._scratch_size = self._gpu.driver.mem_alloc(needed), needed
            self._generation += 1

        tables = [self._table(passes, each, target) for passes, each in zip(batches, chains, strict=True)]
        start = offset = self._frames_start - aligned(sum(map(len, tables)))
        staged = []
        for passes, table in zip(batches, tables, strict=True):
            self._staging.host.data[offset : offset + len(table)] = table
            rounds = len(table) // (_JOB.size * len(passes))
            staged.append(Batch(Shape(len(passes), passes[0].plan.canvas), rounds, self._staging.address + offset))
            offset += len(table)
        return Work(tuple(staged), (start, end), self._generation)

    def upload(self, work: Work, stream: Any) -> None:
        self._staging.upload(*work.upload, stream)

    def launch(self, batch: Batch, stream: Any) -> None:
        images, canvas = batch.shape
        grid = (-(-math.prod(canvas) // (THREADS * _PIXELS_A_THREAD)), images)
        for index in range(batch.rounds):
            self._kernel.prepared_async_call(grid, (THREADS, 1, 1), stream, batch.jobs + index * images * _JOB.size)

    def _table(self, passes: Sequence[FramePass], chains: list[list[Size]], target: int) -> bytes:
        """One batch's jobs, round by round."""
        scratch, columns = int(self._scratch), []
        for index, ((frame, plan), chain) in enumerate(zip(passes, chains, strict=True)):
            source, jobs = self._resident[frame], []
            for size in chain:
                jobs.append(_job(source, Pass(size, size), scratch))
                source = _Source(scratch, 3 * size[0], Layout.BGR, size)
                scratch += aligned(3 * math.prod(size))
            columns.append([*jobs, _job(source, plan, target + 3 * math.prod(plan.canvas) * index)])
        return b"".join(job for jobs in zip_longest(*columns, fillvalue=bytes(_JOB.size)) for job in jobs)

    def _stage_frames(self, frames: list[Pixels]) -> int:
        """Gives where the bytes to upload end. A frame goes up once for all of its passes."""
        end = self._frames_start
        if all(frame in self._resident for frame in frames):
            return end
        needed = end + sum(_room(frame.size) for frame in frames if not frame.device)
        if needed > len(self._staging.host):
            self._staging = UploadBuffer(self._gpu, needed, self._fetch)
            self._generation += 1
        self._resident = {}
        for frame in frames:
            if frame.device:
                address, pitch, _ = frame.device
            else:
                self._staging.host[end : end + frame.data.size].reshape(frame.data.shape)[:] = frame.data
                address, pitch = self._staging.address + end, frame.data.size // len(frame.data)
                end += aligned(frame.data.size)
            self._resident[frame] = _Source(address, pitch, frame.layout, frame.size)
        return end


def _room(size: Size) -> int:
    """For a frame of this size in any layout."""
    return aligned(4 * math.prod(size))


def _job(source: _Source, plan: Pass, target: int) -> bytes:
    geometry = (*source.size, *plan.scaled, *plan.canvas, *plan.origin, plan.mirrored)
    return _JOB.pack(source.address, target, source.pitch, source.layout, *geometry)
