"""The paper's figure 4(a): how many anchors a face of each size is matched to."""

from pathlib import Path

import numpy as np
import torch

from trtface.labels.photo import LabelledPhoto
from trtface.measure.plots import plot_curves
from trtface.networks.slim import SLIM
from trtface.training.module import NetworkModule
from trtface.training.paper_crops import PaperCrops
from trtface.training.paper_loss import SCALE_COMPENSATION, USUAL_MATCHING
from trtface.training.predictions import Predictions
from trtface.training.window import Window

_SIDE = 640
_EDGES = np.geomspace(6, _SIDE, 41)


def plot_matches(photos: list[LabelledPhoto], path: Path, crops: int = 1200) -> None:
    maps = NetworkModule(SLIM).eval()(torch.zeros((1, _SIDE, _SIDE, 3), dtype=torch.uint8))
    anchors = Predictions.from_maps(maps, SLIM.contract).anchors
    samples = PaperCrops([Window(photos, 1, 0, crops // 2)], _SIDE)(0, crops, np.random.default_rng(0))
    faces = [torch.tensor(sample.boxes[~sample.ignored]).float() for sample in samples]
    bins = np.digitize(torch.cat(faces).reshape(-1, 2, 2).diff(dim=1).prod(2).sqrt().ravel(), _EDGES)
    sizes, lines = np.bincount(bins, minlength=len(_EDGES))[1 : len(_EDGES)], {}
    for name, matching in {"IoU over 0.5": USUAL_MATCHING, "scale compensation": SCALE_COMPENSATION}.items():
        counts = torch.cat(
            [torch.bincount(matching(boxes, anchors) + 1, minlength=len(boxes) + 1)[1:] for boxes in faces]
        )
        means = np.bincount(bins, counts, len(_EDGES))[1 : len(_EDGES)] / np.maximum(sizes, 1)
        lines[name] = np.sqrt(_EDGES[1:] * _EDGES[:-1])[sizes > 2], means[sizes > 2]
    plot_curves(
        path, "Anchors matched to a face", ("face size, pixels", "mean matches"), lines, xscale="log", ylim=(0, None)
    )
