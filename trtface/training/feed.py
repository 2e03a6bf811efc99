"""An endless supply of batches, made in worker processes when a GPU would otherwise wait."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from trtface.labels.photo import LabelledPhoto
from trtface.training.batch import Batch
from trtface.training.recipes import Recipe
from trtface.training.team import Team
from trtface.training.window import WINDOW_PHOTOS, Window


@dataclass
class Feed(IterableDataset[Batch]):
    photos: list[LabelledPhoto]
    recipe: Recipe
    team: Team
    first_step: int
    seed: int

    def batches(self) -> Iterator[Batch]:
        if self.team.device.type == "cpu":
            return iter(self)
        workers = min(12, max(1, (os.cpu_count() or 1) // self.team.size - 1))
        return iter(DataLoader(self, batch_size=None, num_workers=workers, pin_memory=True))

    def __iter__(self) -> Iterator[Batch]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        # Each maker of batches has its own share of the photos, so memory does not grow with their number.
        makers = workers * self.team.size
        share = self.photos[self.team.rank * workers + worker :: makers]
        if all(photo.ignored.all() for photo in share):
            share = self.photos
        sampler = self.recipe.sampler(Window(share, self.seed, max(WINDOW_PHOTOS // makers, 64)), self.recipe.side)
        count = -(-self.recipe.batch // self.team.size)
        for step in itertools.count(self.first_step + worker, workers):
            rng = np.random.default_rng([self.seed, step, self.team.rank])
            yield Batch.of(sampler(step // workers * count, count, rng))
