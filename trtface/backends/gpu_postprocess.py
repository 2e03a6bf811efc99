"""Launching cpp_plugins/postprocess.cu. Every call here needs the GPU's context current."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from trtface.geometry.anchors import Level
from trtface.geometry.postprocess import Scored, Selection

# These mirror the kernel's constants and its Level and Levels structs.
_MAX_LEVELS = 6
_SELECT_THREADS = 1024
_LEVEL = struct.Struct("Q6i")
_LEVELS = struct.Struct(f"{_MAX_LEVELS * _LEVEL.size}si4x")

_COLLECT_THREADS = 256


class DeviceMap(NamedTuple):
    """One level's float32 output on the GPU."""

    level: Level
    address: int
    rows: int
    columns: int


def count_anchors(maps: Sequence[DeviceMap]) -> int:
    return sum(each.rows * each.columns * each.level.split**2 for each in maps)


class GpuPostprocess:
    def __init__(self, driver: Any, kernels: bytes, selection: Selection, most_anchors: int, batch: int = 1) -> None:
        self._driver, self._selection, self._batch = driver, selection, batch
        self._module = driver.module_from_buffer(kernels)
        self._collect = self._module.get_function("collect_candidates").prepare(f"{_LEVELS.size}sfPP")
        self._select = self._module.get_function("select_faces").prepare(f"{_LEVELS.size}sPPffiiPPP")
        self._keys = driver.mem_alloc(8 * batch * most_anchors)
        self._key_counts = driver.mem_alloc(4 * batch)
        self.reset()

        # Boxes, scores and counts share a buffer, so that one copy brings them back.
        slots = batch * selection.max_faces
        self._host = driver.pagelocked_empty(5 * slots + batch, np.float32)
        self._results = driver.mem_alloc(self._host.nbytes)
        self._addresses = [int(self._results) + 4 * offset for offset in (0, 4 * slots, 5 * slots)]
        boxes, scores, counts = np.split(self._host, [4 * slots, 5 * slots])
        self._boxes, self._scores = boxes.reshape(batch, -1, 4), scores.reshape(batch, -1)
        self._counts = counts.view(np.int32)

    def reset(self) -> None:
        """The second kernel clears the counters, so a launch that was cut short leaves them set."""
        self._driver.memset_d32(self._key_counts, 0, self._batch)
        self._driver.Context.synchronize()

    def launch(self, maps: Sequence[DeviceMap], stream: Any) -> None:
        selection, anchors = self._selection, count_anchors(maps)
        table = b"".join(
            _LEVEL.pack(address, rows, columns, level.stride, level.size, level.backgrounds, level.split)
            for level, address, rows, columns in maps
        )
        levels, keys = _LEVELS.pack(table, anchors), (int(self._keys), int(self._key_counts))
        grid = (-(-anchors // _COLLECT_THREADS), self._batch)
        self._collect.prepared_async_call(grid, (_COLLECT_THREADS, 1, 1), stream, levels, selection.min_logit, *keys)
        limits = (selection.nms_iou, selection.nms_margin, selection.max_candidates, selection.max_faces)
        self._select.prepared_async_call(
            (self._batch, 1), (_SELECT_THREADS, 1, 1), stream, levels, *keys, *limits, *self._addresses
        )

    def fetch(self, stream: Any) -> list[Scored]:
        self._driver.memcpy_dtoh_async(self._host, self._results, stream)
        stream.synchronize()
        return [
            (boxes[:count].copy(), scores[:count].copy())
            for boxes, scores, count in zip(self._boxes, self._scores, self._counts, strict=True)
        ]
