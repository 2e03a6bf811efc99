"""What the search knows before it starts: its cascade, and how each question is answered with and without a face."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from trtface import files
from trtface.backends.active.answers import damaged
from trtface.backends.active.paper.cascade import Cascade
from trtface.backends.active.paper.poses import BINS, FAMILIES, INTERVALS, LEVELS

FORMAT = 1
# Questions share pixels, so their answers are far from independent. Each counts for less than it claims.
_TEMPER, _MOST_RATIO = 0.25, 8.0


class Tables(NamedTuple):
    ratios: np.ndarray  # (levels, families, bins, intervals): the likelihood of a face's answer over the background's
    distances: np.ndarray  # (levels, families, 1 + intervals, 1 + intervals): squared, between the densities


@dataclass(frozen=True, eq=False)
class SearchModel:
    cascade: Cascade
    betas: np.ndarray  # (levels, families, 1 + intervals, 2): the background's Beta density, then each interval's

    def tables(self) -> Tables:
        edges = np.linspace(0, 1, 8 * BINS + 1) ** 2
        middles, alpha, beta = (edges[1:] + edges[:-1]) / 2, self.betas[..., :1], self.betas[..., 1:]
        logs = (alpha - 1) * np.log(middles) + (beta - 1) * np.log1p(-middles) + np.log(np.diff(edges))
        chances = np.exp(logs - logs.max(axis=-1, keepdims=True)).reshape(*logs.shape[:-1], BINS, 8).sum(axis=-1)
        chances = chances / chances.sum(axis=-1, keepdims=True) + 1e-4
        ratios = (chances[:, :, 1:] / chances[:, :, :1]) ** _TEMPER
        distances = np.square(chances[:, :, :, None] - chances[:, :, None]).sum(axis=-1)
        return Tables(np.ascontiguousarray(ratios.clip(1 / _MOST_RATIO, _MOST_RATIO).swapaxes(2, 3)), distances)

    def save(self, path: Path) -> None:
        arrays = {"betas": self.betas.astype(np.float32), **self.cascade._asdict()}
        files.write_bytes(path, safetensors.numpy.save(arrays, {"trtface.search": json.dumps({"format": FORMAT})}))

    @staticmethod
    def load(path: Path) -> "SearchModel":
        files.read_bytes(path, 1)
        try:
            with safetensors.safe_open(path, "numpy") as file:
                files.check_format(json.loads(file.metadata()["trtface.search"])["format"], FORMAT, path)
                betas, *parts = (file.get_tensor(name).astype(np.float32) for name in ("betas", *Cascade._fields))
            if betas.shape != (LEVELS, FAMILIES, 1 + INTERVALS, 2) or not (np.isfinite(betas) & (betas > 0)).all():
                raise ValueError("its densities are out of range")
            return SearchModel(Cascade(*parts).checked(), betas)
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise damaged(path) from error
