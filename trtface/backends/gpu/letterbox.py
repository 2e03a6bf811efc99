"""Launching cpp_plugins/letterbox.cu. Every call here needs the GPU's context current."""

import math
import struct
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from trtface.backends.dense import FramePass
from trtface.backends.gpu.memory import SharedBuffer, aligned
from trtface.engine.gpu import Gpu
from trtface.geometry.passes import Pass, Size, halvings
from trtface.pixels import Layout, Pixels

_JOB = struct.Struct("QQ11i4x")  # the kernel's Resize
_THREADS = 256
_MOST_ROUNDS = 32  # halvings, and the last resize
_USUAL_FRAME = 1920 * 1080 * 4


class _Source(NamedTuple):
    address: int
    pitch: int
    layout: Layout
    size: Size


class Work(NamedTuple):
    """All that a recording of `enqueue` depends on. The rest is in the table of jobs."""

    images: int
    canvas: Size
    rounds: int
    upload: int
    generation: int  # of the buffers


class GpuLetterbox:
    def __init__(self, gpu: Gpu, module: Any, batch: int) -> None:
        self._gpu, self._kernel = gpu, module.get_function("letterbox").prepare("P")
        self._table = aligned(_JOB.size * _MOST_ROUNDS * batch)
        # The table of jobs and then the frames share a buffer, so that one copy takes them up.
        self._staging = SharedBuffer(gpu, self._table + aligned(_USUAL_FRAME) * batch)
        self._scratch_size = _USUAL_FRAME // 4 * batch
        self._scratch = gpu.driver.mem_alloc(self._scratch_size)
        self._generation = 0
        self._resident: dict[Pixels, _Source] = {}

    def forget(self) -> None:
        """The caller may now change or free its frames."""
        self._resident = {}

    def stage(self, passes: Sequence[FramePass], target: int) -> Work:
        """Make ready to write these passes, which share a canvas size, one after another at `target`."""
        upload = self._stage_frames(list(dict.fromkeys(each.frame for each in passes)))
        chains = [halvings(frame.size, plan.scaled) for frame, plan in passes]
        if (needed := sum(3 * math.prod(size) for chain in chains for size in chain)) > self._scratch_size:
            self._scratch, self._scratch_size = self._gpu.driver.mem_alloc(needed), needed
            self._generation += 1

        scratch, canvas, columns = int(self._scratch), passes[0].plan.canvas, []
        for index, ((frame, plan), chain) in enumerate(zip(passes, chains, strict=True)):
            source, jobs = self._resident[frame], []
            for size in chain:
                jobs.append(_job(source, Pass(size, size), scratch))
                source, scratch = _Source(scratch, 3 * size[0], Layout.BGR, size), scratch + 3 * math.prod(size)
            columns.append([*jobs, _job(source, plan, target + 3 * math.prod(canvas) * index)])
        rounds = [b"".join(jobs) for jobs in zip_longest(*columns, fillvalue=bytes(_JOB.size))]
        table = b"".join(rounds)
        self._staging.host.data[: len(table)] = table
        return Work(len(passes), canvas, len(rounds), upload, self._generation)

    def upload(self, work: Work, stream: Any) -> None:
        self._staging.upload(work.upload, stream)

    def launch(self, work: Work, stream: Any) -> None:
        grid = (-(-math.prod(work.canvas) // _THREADS), work.images)
        for index in range(work.rounds):
            jobs = self._staging.address + index * work.images * _JOB.size
            self._kernel.prepared_async_call(grid, (_THREADS, 1, 1), stream, jobs)

    def _stage_frames(self, frames: list[Pixels]) -> int:
        """Gives the bytes to upload. A frame goes up once for all of its passes."""
        end = self._table
        if all(frame in self._resident for frame in frames):
            return end
        needed = end + sum(aligned(frame.data.size) for frame in frames if not frame.device)
        if needed > len(self._staging.host):
            self._staging = SharedBuffer(self._gpu, needed)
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


def _job(source: _Source, plan: Pass, target: int) -> bytes:
    geometry = (*source.size, *plan.scaled, *plan.canvas, *plan.origin, plan.mirrored)
    return _JOB.pack(source.address, target, source.pitch, source.layout, *geometry)
