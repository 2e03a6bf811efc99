"""Launching cpp_plugins/postprocess.cu. Every call here needs the GPU's context current."""

import math
import struct
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from trtface.backends.gpu.memory import DownloadBuffer, aligned
from trtface.contract import LANDMARKS, MAX_LEVELS, Contract, Level
from trtface.detections import Detections
from trtface.engine.gpu import Gpu
from trtface.engine.manifest import KERNEL_INTERFACE
from trtface.geometry.postprocess import Selection

# These mirror the kernel's constants and its Level and Levels structs.
_SELECT_THREADS = 1024
_LEVEL = struct.Struct("Q6i")
_LEVELS = struct.Struct(f"{MAX_LEVELS * _LEVEL.size}sii")

_COLLECT_THREADS = 256


class DeviceMap(NamedTuple):
    """One level's float32 output on the GPU."""

    level: Level
    address: int
    rows: int
    columns: int


def count_anchors(maps: Sequence[DeviceMap]) -> int:
    return sum(each.rows * each.columns * each.level.split**2 for each in maps)


class OutputBuffers:
    """The kernel's outputs, in the plugin's order. They share a buffer, so that one copy brings them back."""

    def __init__(self, gpu: Gpu, max_faces: int, batch: int, landmarks: bool) -> None:
        shapes = {"boxes": (batch, max_faces, 4), "scores": (batch, max_faces), "counts": (batch,)}
        shapes |= {"landmarks": (batch, max_faces, LANDMARKS, 2)} if landmarks else {}
        *starts, end = accumulate((aligned(4 * math.prod(shape)) for shape in shapes.values()), initial=0)
        self.buffer = DownloadBuffer(gpu, end)
        self.addresses = [self.buffer.address + start for start in starts]
        self._fields: dict[str, Any] = {
            name: np.ndarray(shape, np.float32, self.buffer.host, start)
            for (name, shape), start in zip(shapes.items(), starts, strict=True)
        }
        self._counts = self._fields.pop("counts").view(np.int32)

    def read(self, images: int) -> list[Detections]:
        return [
            Detections(**{name: array[image, :count].copy() for name, array in self._fields.items()})
            for image, count in enumerate(self._counts[:images].tolist())
        ]


class GpuPostprocess:
    def __init__(
        self,
        gpu: Gpu,
        module: Any,
        contract: Contract,
        selection: Selection,
        most_anchors: int,
        batch: int,
        stream: Any,
        interface: int = KERNEL_INTERFACE,
    ) -> None:
        self._driver, self._selection, self._batch, self._stream = gpu.driver, selection, batch, stream
        self._decoding, self._outputs = contract.decoding_flags, 3 if interface == 1 else 4
        self._collect = module.get_function("collect_candidates").prepare(f"{_LEVELS.size}sfPP")
        self._select = module.get_function("select_faces").prepare(f"{_LEVELS.size}sPPffii{'P' * self._outputs}")
        self._keys = gpu.driver.mem_alloc(8 * batch * most_anchors)
        self._key_counts = gpu.driver.mem_alloc(4 * batch)
        self.reset()

    def reset(self) -> None:
        """The second kernel clears the counters, so a launch that was cut short leaves them set."""
        self._driver.memset_d32_async(self._key_counts, 0, self._batch, self._stream)

    def launch(
        self, maps: Sequence[DeviceMap], images: int, results: OutputBuffers, min_logit: float | None = None
    ) -> None:
        selection, anchors, stream = self._selection, count_anchors(maps), self._stream
        min_logit = selection.min_logit if min_logit is None else min_logit
        table = b"".join(
            _LEVEL.pack(address, rows, columns, level.stride, level.size, level.backgrounds, level.split)
            for level, address, rows, columns in maps
        )
        levels, keys = _LEVELS.pack(table, anchors, self._decoding), (int(self._keys), int(self._key_counts))
        grid = (-(-anchors // _COLLECT_THREADS), images)
        self._collect.prepared_async_call(grid, (_COLLECT_THREADS, 1, 1), stream, levels, min_logit, *keys)
        limits = (selection.nms_iou, selection.nms_margin, selection.max_candidates, selection.max_faces)
        outputs = [*results.addresses, 0][: self._outputs]
        self._select.prepared_async_call((images, 1), (_SELECT_THREADS, 1, 1), stream, levels, *keys, *limits, *outputs)
