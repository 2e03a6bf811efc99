"""Launching cpp_plugins/postprocess.cu. Every call here needs the GPU's context current."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from trtface.backends.gpu.memory import SharedBuffer, aligned
from trtface.engine.gpu import Gpu
from trtface.geometry.anchors import MAX_LEVELS, Level
from trtface.geometry.postprocess import Scored, Selection

# These mirror the kernel's constants and its Level and Levels structs.
_SELECT_THREADS = 1024
_LEVEL = struct.Struct("Q6i")
_LEVELS = struct.Struct(f"{MAX_LEVELS * _LEVEL.size}si4x")

_COLLECT_THREADS = 256


class DeviceMap(NamedTuple):
    """One level's float32 output on the GPU."""

    level: Level
    address: int
    rows: int
    columns: int


def count_anchors(maps: Sequence[DeviceMap]) -> int:
    return sum(each.rows * each.columns * each.level.split**2 for each in maps)


class Results:
    """Boxes, scores and counts. They share a buffer, so that one copy brings them back."""

    def __init__(self, gpu: Gpu, max_faces: int, batch: int) -> None:
        slots = batch * max_faces
        starts = (0, aligned(16 * slots), aligned(16 * slots) + aligned(4 * slots))
        self.buffer = SharedBuffer(gpu, starts[-1] + 4 * batch)
        self.addresses = [self.buffer.address + start for start in starts]
        boxes, scores, counts = (self.buffer.host[start:].view(np.float32) for start in starts)
        self._boxes, self._scores = boxes[: 4 * slots].reshape(batch, -1, 4), scores[:slots].reshape(batch, -1)
        self._counts = counts.view(np.int32)

    def read(self, images: int) -> list[Scored]:
        counts = enumerate(self._counts[:images].tolist())
        return [(self._boxes[image, :count].copy(), self._scores[image, :count].copy()) for image, count in counts]


class GpuPostprocess:
    def __init__(self, gpu: Gpu, module: Any, selection: Selection, most_anchors: int, batch: int, stream: Any) -> None:
        self._driver, self._selection, self._batch, self._stream = gpu.driver, selection, batch, stream
        self._collect = module.get_function("collect_candidates").prepare(f"{_LEVELS.size}sfPP")
        self._select = module.get_function("select_faces").prepare(f"{_LEVELS.size}sPPffiiPPP")
        self._keys = gpu.driver.mem_alloc(8 * batch * most_anchors)
        self._key_counts = gpu.driver.mem_alloc(4 * batch)
        self.reset()

    def reset(self) -> None:
        """The second kernel clears the counters, so a launch that was cut short leaves them set."""
        self._driver.memset_d32_async(self._key_counts, 0, self._batch, self._stream)

    def launch(self, maps: Sequence[DeviceMap], images: int, results: Results) -> None:
        selection, anchors, stream = self._selection, count_anchors(maps), self._stream
        table = b"".join(
            _LEVEL.pack(address, rows, columns, level.stride, level.size, level.backgrounds, level.split)
            for level, address, rows, columns in maps
        )
        levels, keys = _LEVELS.pack(table, anchors), (int(self._keys), int(self._key_counts))
        grid = (-(-anchors // _COLLECT_THREADS), images)
        self._collect.prepared_async_call(grid, (_COLLECT_THREADS, 1, 1), stream, levels, selection.min_logit, *keys)
        limits = (selection.nms_iou, selection.nms_margin, selection.max_candidates, selection.max_faces)
        self._select.prepared_async_call(
            (images, 1), (_SELECT_THREADS, 1, 1), stream, levels, *keys, *limits, *results.addresses
        )
