"""Fine-tuning that cannot silently do harm.

A few photos of one scene pull a model away from all that it knew, and the user has no other photos to notice that
on. So the output is the starting weights moved only part of the way towards the trained ones (Wortsman et al. 2022),
and no further than photos that were kept back from training can justify.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.linalg import norm

from trtface.constants import EVALUATION_THRESHOLD
from trtface.detector import Detector
from trtface.graph.model import Model
from trtface.labels.photo import LabelledPhoto
from trtface.measure.landmarks import best_matches
from trtface.measure.precision_recall import Truth, curves
from trtface.networks.checkpoint import Checkpoint
from trtface.progress import progress
from trtface.training.window import PhotoSet

_KEEP_BACK_EVERY, _MOST_KEPT_BACK = 5, 150
_BLOCKS = 20
# How far the convolutions may move, over their own size. The harm to other scenes grows faster than the distance,
# and a longer run goes further, so a fixed share of the way would not bound it.
_DISTANCES = (0.006, 0.012)
_MOST_SHARE = 0.5  # of the way from the starting weights to the trained ones
_LEAST_GAIN = 0.002  # of AP, for which the weights may move again or further


def keep_back(sets: Sequence[PhotoSet]) -> tuple[list[PhotoSet], list[LabelledPhoto]]:
    """The sets to train on, and up to a fifth of their photos to judge by.

    Those come in runs, since a frame of a video is nearly the same as its neighbours.
    """
    rest, kept = [], []
    for photos, weight in sets:
        blocks = np.arange(len(photos)) * min(_BLOCKS, len(photos)) // len(photos)
        spare = np.flatnonzero(blocks % _KEEP_BACK_EVERY == _KEEP_BACK_EVERY - 1)
        chosen = set(spare[:: 1 + len(spare) * len(sets) // (_MOST_KEPT_BACK + 1)].tolist())
        kept += [photos[index] for index in sorted(chosen)]
        rest.append(PhotoSet([photo for index, photo in enumerate(photos) if index not in chosen], weight))
    return rest, kept


class Guard:
    """Scores each checkpoint that training offers, and answers with the best so far."""

    def __init__(self, origin: Checkpoint, kept_back: Sequence[LabelledPhoto], threads: int | None) -> None:
        self._origin, self._photos, self._threads = origin, kept_back, threads
        self.before = self.after = self._average_precision(origin)
        self._best = origin.weights

    def resume(self, saved: Checkpoint) -> None:
        """An earlier run's output is a blend already."""
        self._consider(saved)

    def __call__(self, trained: Checkpoint) -> Checkpoint:
        origin = self._origin.weights
        kernels = [name for name, value in origin.items() if value.ndim == 4]
        moved = np.mean([norm(trained.weights[name] - origin[name]) / norm(origin[name]) for name in kernels])
        for share in sorted({min(distance / max(float(moved), 1e-9), _MOST_SHARE) for distance in _DISTANCES}):
            blend = {name: origin[name] + share * (value - origin[name]) for name, value in trained.weights.items()}
            self._consider(replace(trained, weights=blend))
        return replace(trained, weights=self._best)

    def fill_in_landmarks(self, photos: Sequence[LabelledPhoto]) -> None:
        """Give faces without points the starting model's, or training would let its landmarks drift."""
        if not self._origin.network.contract.landmarks:
            return
        lacking = [photo for photo in photos if np.isnan(photo.landmarks[~photo.ignored]).any()]
        with self._detector(self._origin, None) as detector:
            for photo in progress(lacking, "finding landmarks", "photos", delay=1):
                matched, faces = best_matches(photo.boxes, detector(photo.path))
                known = photo.landmarks[matched]
                photo.landmarks[matched] = np.where(np.isnan(known), np.asarray(faces.landmarks), known)

    def _consider(self, candidate: Checkpoint) -> None:
        if (score := self._average_precision(candidate)) >= self.after + _LEAST_GAIN:
            self.after, self._best = score, candidate.weights

    def _average_precision(self, checkpoint: Checkpoint) -> float:
        with self._detector(checkpoint, EVALUATION_THRESHOLD) as detector:
            found = [detector(photo.path) for photo in self._photos]
        truths = [Truth(photo.boxes, {"all": ~photo.ignored}) for photo in self._photos]
        return curves(truths, found)["all"].average_precision

    def _detector(self, checkpoint: Checkpoint, threshold: float | None) -> Detector:
        return Detector(Model.from_checkpoint(checkpoint), backend="cpu", threshold=threshold, threads=self._threads)
