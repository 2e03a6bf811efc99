"""The two ways to train: what each is fed, its loss, its optimiser and its schedule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from trtface.networks.layers import Conv
from trtface.training.batch import Batch, Sample
from trtface.training.module import NetworkModule
from trtface.training.mosaics import USUAL_SIDE, Mosaics
from trtface.training.muon import Muon
from trtface.training.paper_crops import PaperCrops
from trtface.training.paper_loss import paper_loss
from trtface.training.predictions import Predictions
from trtface.training.quality_loss import quality_loss
from trtface.training.window import Window

Sampler = Callable[[int, int, np.random.Generator], list[Sample]]  # first sample's number, count


@dataclass(frozen=True)
class Method:
    sampler: Callable[[Sequence[Window], int], Sampler]
    loss: Callable[[Predictions, Batch], Tensor]
    optimisers: Callable[[NetworkModule], list[Optimizer]]
    schedule: Callable[[float], float]  # from progress to the share of the peak learning rate
    side: int
    batch: int
    steps: int


def _muon_and_adam(module: NetworkModule) -> list[Optimizer]:
    hidden = {f"{layer.name}.weight" for layer in module.network.layers if isinstance(layer, Conv) and layer.relu}
    named = dict(module.named_parameters())
    return [
        Muon([named[name] for name in sorted(hidden)], lr=0.03, weight_decay=0.008),
        torch.optim.AdamW([value for name, value in named.items() if name not in hidden], 5e-3, weight_decay=0.01),
    ]


FAST = Method(
    Mosaics,
    quality_loss,
    _muon_and_adam,
    schedule=lambda progress: min(1, (1 - progress) / 0.7),
    side=USUAL_SIDE,
    batch=2,
    steps=91_000,
)
PAPER = Method(
    PaperCrops,
    paper_loss,
    lambda module: [torch.optim.SGD(module.parameters(), 1e-3, momentum=0.9, weight_decay=5e-4)],
    schedule=lambda progress: 1 if progress < 80 / 120 else 0.1 if progress < 100 / 120 else 0.01,
    side=640,
    batch=32,
    steps=120_000,
)
METHODS = {"fast": FAST, "paper": PAPER}
