"""An endless supply of batches, made in worker processes when there are cores to spare."""

import itertools
from collections import deque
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
_ECHO_DELAY = 16  # batches


@dataclass
class BatchLoader(IterableDataset[Batch]):
    sets: Sequence[PhotoSet]
    method: Method
    group: ProcessGroup
    first_step: int
    seed: int

    def batches(self) -> Iterator[Batch]:
        """On the group's device."""
        own_cores, device = cores() // self.group.size, self.group.device
        if device.type == "cpu":
            return self._from_workers(1) if own_cores > torch.get_num_threads() else iter(self)
        made = self._from_workers(min(_MOST_WORKERS, max(1, own_cores - 1)), pin_memory=True)
        return echoed(batch.to(device) for batch in made)

    def _from_workers(self, workers: int, pin_memory: bool = False) -> Iterator[Batch]:
        return iter(DataLoader(self, batch_size=None, num_workers=workers, pin_memory=pin_memory))

    def __iter__(self) -> Iterator[Batch]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        own = windows(self.sets, self.seed, self.group.rank * workers + worker, workers * self.group.size)
        sampler, count = self.method.sampler(own, self.method.side), -(-self.method.batch // self.group.size)
        for step in itertools.count(self.first_step + worker, workers):
            rng = np.random.default_rng([self.seed, step, self.group.rank])
            yield Batch.of(sampler(step // workers * count, count, rng))


def echoed(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Each batch, and a little later its mirror image, since a GPU learns faster than its CPU can make batches."""
    waiting: deque[Batch] = deque()
    for batch in batches:
        yield batch
        waiting.append(batch)
        if len(waiting) > _ECHO_DELAY:
            yield waiting.popleft().mirrored()
