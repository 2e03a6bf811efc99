"""The rows of the paper's table 3, as variants of `slim`, and their training."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from trtface.contract import Level
from trtface.labels.photo import LabelledPhoto
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.layers import Conv, Network
from trtface.networks.slim import SLIM
from trtface.training.loop import Run, train
from trtface.training.methods import FAST, PAPER
from trtface.training.paper_loss import SCALE_COMPENSATION, USUAL_MATCHING, Matching, paper_loss
from trtface.training.start import from_scratch
from trtface.training.window import PhotoSet

# The paper's crops and loss at a size that a CPU allows. Its SGD assumes an ImageNet start and
# 120,000 steps, so the optimiser and schedule are the fast recipe's.
_METHOD = replace(PAPER, side=320, batch=8, optimisers=FAST.optimisers, schedule=FAST.schedule)
_COMPENSATION = replace(SCALE_COMPENSATION, compensate_to=6)  # stage one's mean on crops of this size


@dataclass(frozen=True)
class Variant:
    name: str
    levels: tuple[Level, ...]
    matching: Matching
    in_paper: tuple[float, float, float]

    @property
    def network(self) -> Network:
        contract = replace(SLIM.contract, network=self.name, levels=self.levels, landmarks=False, nms_iou=0.3)
        heads = {level.name: level for level in self.levels}
        body = [layer for layer in SLIM.layers if not isinstance(layer, Conv) or layer.relu]
        ends = [
            msgspec.structs.replace(layer, channels=contract.map_channels(heads[layer.name]))
            for layer in SLIM.layers
            if isinstance(layer, Conv) and layer.name in heads
        ]
        return Network(contract, (*body, *ends))

    def trained(self, photos: list[LabelledPhoto], run: Run, folder: Path) -> Checkpoint:
        """Train it, or go on from where an earlier run left it in `folder`."""
        path, network = folder / f"{self.name}-seed{run.seed}.safetensors", self.network
        start = Checkpoint.load(path) if path.exists() else from_scratch(network, run.seed)
        if start.step >= run.steps:
            return start
        return train(
            [PhotoSet(photos, 1)], start, replace(_METHOD, loss=partial(paper_loss, matching=self.matching)), run, path
        )


_SSD512 = tuple(map(Level, (8, 16, 32, 64, 128), (36, 77, 154, 230, 307)))
_NO_MAX_OUT = tuple(replace(level, backgrounds=1) for level in SLIM.contract.levels)

VARIANTS = (
    Variant("SSD-face", _SSD512, USUAL_MATCHING, (0.921, 0.895, 0.716)),
    Variant("F", _NO_MAX_OUT, USUAL_MATCHING, (0.926, 0.916, 0.823)),
    Variant("F+S", _NO_MAX_OUT, _COMPENSATION, (0.935, 0.920, 0.845)),
    Variant("F+S+M", SLIM.contract.levels, _COMPENSATION, (0.937, 0.924, 0.852)),
)
