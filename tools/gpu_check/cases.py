"""Made-up network outputs on which the kernels must equal their twin, on a GPU and in emulation alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from trtface.backends.gpu.postprocess import DeviceMap, GpuPostprocess, OutputBuffers, count_anchors
from trtface.contract import LANDMARKS, Contract, s3fd_levels
from trtface.detections import Detections
from trtface.engine.gpu import Gpu
from trtface.geometry.postprocess import Selection, postprocess
from trtface.networks.slim import SLIM

USUAL = Selection(threshold=0.5, nms_iou=0.4)


@dataclass(frozen=True)
class Case:
    maps: list[np.ndarray]  # for each level, (batch, channels, rows, columns)
    contract: Contract
    selection: Selection
    least_faces: int  # so that agreeing on nothing cannot pass

    def twin(self) -> list[Detections]:
        return [postprocess(each, self.contract, self.selection) for each in zip(*self.maps, strict=True)]

    def upload(self, gpu: Gpu, kernels: bytes) -> "Loaded":
        return Loaded(self, gpu, kernels)

    def check(self, gpu: Gpu, kernels: bytes) -> None:
        loaded, expected = self.upload(gpu, kernels), self.twin()
        assert sum(map(len, expected)) >= self.least_faces
        for _ in range(2):  # the second launch relies on what the first left behind
            for faces, twin in zip(loaded.run(), expected, strict=True):
                np.testing.assert_allclose(faces.scores, twin.scores, atol=1e-6, equal_nan=False)
                np.testing.assert_allclose(faces.boxes, twin.boxes, rtol=1e-5, atol=1e-3, equal_nan=False)
                assert (faces.landmarks is not None) == (twin.landmarks is not None) == self.contract.landmarks
                if self.contract.landmarks:
                    np.testing.assert_allclose(faces.landmarks, twin.landmarks, rtol=1e-5, atol=1e-3, equal_nan=False)


class Loaded:
    """A case on the GPU."""

    def __init__(self, case: Case, gpu: Gpu, kernels: bytes) -> None:
        driver, self._images = gpu.driver, len(case.maps[0])
        self.stream, self._module, self._maps = driver.Stream(), driver.module_from_buffer(kernels), []
        self._memory = [driver.mem_alloc(each.nbytes) for each in case.maps]
        for level, allocation, array in zip(case.contract.levels, self._memory, case.maps, strict=True):
            driver.memcpy_htod(allocation, array)
            self._maps.append(DeviceMap(level, int(allocation), *array.shape[2:]))
        self._results = OutputBuffers(gpu, case.selection.max_faces, self._images, case.contract.landmarks)
        anchors = count_anchors(self._maps)
        self._launcher = GpuPostprocess(
            gpu, self._module, case.contract, case.selection, anchors, self._images, self.stream
        )

    def launch(self) -> None:
        self._launcher.launch(self._maps, self._images, self._results)

    def run(self) -> list[Detections]:
        self.launch()
        self._results.buffer.download(self.stream)
        self.stream.synchronize()
        return self._results.read(self._images)


def scattered(
    candidates: int,
    least_faces: int,
    size: tuple[int, int] = (640, 480),
    batch: int = 1,
    selection: Selection = USUAL,
    edit: Callable[[np.ndarray, np.random.Generator], None] | None = None,
    seed: int = 0,
    **changes: object,
) -> Case:
    """Background, with `candidates` anchors of each image over 0.5.

    `edit` may change each level's values, which it sees as (batch, anchors of a cell, channels, cells).
    Other keywords change `slim`'s contract.
    """
    rng, contract = np.random.default_rng(seed), replace(SLIM.contract, **changes)
    levels = contract.levels
    grids = [[-(-side // (level.stride * level.split)) for side in size[::-1]] for level in levels]
    counts = [rows * columns * level.split**2 for level, (rows, columns) in zip(levels, grids, strict=True)]
    chosen = np.array([rng.permutation(sum(counts)) < candidates for _ in range(batch)])
    maps = []
    for level, grid, passing in zip(levels, grids, np.split(chosen, np.cumsum(counts)[:-1], axis=1), strict=True):
        values = rng.normal(0, 1, (batch, level.split**2, level.channels, grid[0] * grid[1])).astype(np.float32)
        margin = rng.uniform(0.1, 6, values[:, :, 0].shape)
        values[:, :, -1] = values[:, :, 4:-1].max(axis=2) + np.where(passing.reshape(margin.shape), margin, -margin)
        if edit:
            edit(values, rng)
        points = rng.normal(0, 3, (batch, 2 * LANDMARKS * contract.landmarks, *grid)).astype(np.float32)
        maps.append(np.concatenate([values.reshape(batch, -1, *grid), points], axis=1))
    return Case(maps, contract, selection, least_faces)


def _tie(values: np.ndarray, rng: np.random.Generator) -> None:
    values[:, :, -1] = np.where(values[:, :, -1] > values[:, :, 4:-1].max(axis=2), 2, -2)
    values[:, :, 4:-1] = 0


def _signed_zeros(values: np.ndarray, rng: np.random.Generator) -> None:
    values[:, :, 4:] = rng.choice(np.array([0.0, -0.0], np.float32), values[:, :, 4:].shape)


def _poison(values: np.ndarray, rng: np.random.Generator) -> None:
    hit = rng.random(values.shape) < 0.08
    values[hit] = rng.choice([np.nan, np.inf, -np.inf], hit.sum())


def _swell(values: np.ndarray, rng: np.random.Generator) -> None:
    values[:, :, 2:4] *= np.where(rng.random(values[:, :, 2:4].shape) < 0.1, 1e4, 1)


CASES: dict[str, Callable[[], Case]] = {
    "no face": lambda: scattered(0, 0),
    "one face": lambda: scattered(1, 1),
    "a usual frame": lambda: scattered(100, 80),
    "tied scores": lambda: scattered(1500, 300, (320, 240), edit=_tie),
    "scores of exactly the threshold": lambda: scattered(0, 20, (96, 64), edit=_signed_zeros),
    "NaN and infinity": lambda: scattered(600, 100, (320, 240), edit=_poison),
    "enormous boxes": lambda: scattered(200, 50, (320, 240), edit=_swell),
    "odd size": lambda: scattered(200, 50, (333, 127)),
    "one pixel": lambda: scattered(9, 3, (1, 1)),
    "vgg16's layout": lambda: scattered(200, 50, (201, 155), levels=s3fd_levels(), landmarks=False),
    "SCRFD's decoding": lambda: scattered(200, 50, (201, 155), box_sides="linear"),
    "YuNet's decoding": lambda: scattered(200, 50, (96, 64), scoring="geometric-mean"),
    "NMS with a margin": lambda: scattered(1500, 50, (200, 150), selection=Selection(0.5, 0.3, nms_margin=1)),
    "a level removed": lambda: scattered(100, 20, (160, 120), levels=SLIM.contract.levels[1:]),
    "a batch": lambda: scattered(60, 120, (200, 150), batch=3),
    "exactly a blockful": lambda: scattered(1024, 300, (320, 240)),
    "5,000 candidates": lambda: scattered(5000, 1500),
    "more faces than fit": lambda: scattered(3000, 50, selection=Selection(0.5, 0.4, max_faces=50)),
    "more candidates than fit": lambda: scattered(0, 50, (200, 150), selection=Selection(0, 0.05, max_faces=150)),
}
