"""An endless supply of batches, made in worker processes when there are cores to spare."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from trtface.concurrency import cores
from trtface.training.batch import Batch
from trtface.training.distributed import ProcessGroup
from trtface.training.methods import Method
from trtface.training.window import PhotoSet, windows

_MOST_WORKERS = 16


@dataclass
class BatchLoader(IterableDataset[Batch]):
    sets: Sequence[PhotoSet]
    method: Method
    group: ProcessGroup
    first_step: int
    seed: int

    def batches(self) -> Iterator[Batch]:
        own_cores, on_gpu = cores() // self.group.size, self.group.device.type != "cpu"
        workers = min(_MOST_WORKERS, max(1, own_cores - 1)) if on_gpu else int(own_cores > torch.get_num_threads())
        if not workers:
            return iter(self)
        return iter(DataLoader(self, batch_size=None, num_workers=workers, pin_memory=on_gpu, prefetch_factor=4))

    def __iter__(self) -> Iterator[Batch]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        own = windows(self.sets, self.seed, self.group.rank * workers + worker, workers * self.group.size)
        sampler, count = self.method.sampler(own, self.method.side), -(-self.method.batch // self.group.size)
        for step in itertools.count(self.first_step + worker, workers):
            rng = np.random.default_rng([self.seed, step, self.group.rank])
            yield Batch.of(sampler(step // workers * count, count, rng))
