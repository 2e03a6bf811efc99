"""What a video learns of its camera: how often new faces come, where, and at what size."""

import cv2
import numpy as np

from trtface.backends.active.candidates import longer_sides
from trtface.backends.active.poses import Poses
from trtface.backends.active.posterior import Posterior
from trtface.detections import Detections

_TURNOVER = 0.007  # new faces a frame for each one in view, until the camera shows otherwise
_PRIOR_ARRIVALS = 2  # that count as much as that guess
_LEAST_SURPRISE = 0.4  # the factor by which a quiet camera may lower it
_UNCHANGED = 0.008  # the share of new faces that change nothing
_RETURNING = 0.2  # of the faces that are lost
_ON_A_BODY = 0.1  # the share that come where a known person moves
_BODY = np.array([-1.5, -0.5, 1.5, 6])  # how far a person reaches beyond their face, in its sides
# How much a cell counts, by the share of it that has changed, from 0 to 255. A speck is mostly noise.
_BY_CHANGE = np.float32(np.minimum(np.arange(256) / 50, 1) ** 2)
_ACTIVITY_WEIGHT = 0.15  # of a frame, in the running mean of how much changes
_QUIET = 0.7  # cells that are taken to change in a frame even of the stillest scene
_LEARN_EVERY = 8  # frames
_MEMORY = 0.995  # for each time that it learns
_PRIOR_SIGHTINGS = 3  # that count as much as the prior over places and sizes
_LEAST_PRIOR = 0.3  # of the new faces, so that no place or size is ever given up
_REACH = 2  # cells


class Habits:
    def __init__(self, poses: Poses) -> None:
        self.faces = 1.0  # in a usual frame, but at least one
        self._poses, self._cells = poses, float(poses.wanted.sum())
        self._frames = self._next_lesson = 0
        self._arrived, self._foreseen = 0.0, 0.0  # new faces: those found, and those that the guess would have brought
        self._sightings, self._arrivals = np.zeros(poses.shape, np.float32), _TURNOVER * poses.prior
        self._bodies = np.zeros(poses.shape[1:], np.float32)
        self._activity = np.zeros(2, np.float32)  # the cells that usually change: away from bodies, and on them

    def pass_frames(self, posterior: Posterior, change: np.ndarray | None, frames: int) -> None:
        """Add the faces that may have come, given how much of each cell has changed."""
        self._frames += frames
        self._activity *= 1 - _ACTIVITY_WEIGHT
        ratio: float | np.ndarray = _UNCHANGED
        if change is not None:
            changed = _BY_CHANGE.take(change) * self._poses.wanted
            on_bodies = changed * self._bodies
            changed -= on_bodies
            self._activity += (_ACTIVITY_WEIGHT * changed.sum(), _ACTIVITY_WEIGHT * on_bodies.sum())
            # A new face changes its cell, so the likelihood ratio is one over the chance that any cell changes.
            away, on = self._activity.tolist()
            weights = self._cells / (away + _QUIET), _ON_A_BODY * self._cells / (away + on + _QUIET)
            ratio = cv2.addWeighted(changed, weights[0], on_bodies, weights[1], _UNCHANGED)
            active = away + _ON_A_BODY * on
            self._foreseen += frames * _TURNOVER * self.faces * active / (active + _QUIET)
        posterior.unseen += self._arrivals * (frames * ratio)
        posterior.stakes += frames * posterior.unseen

    def lose(self, posterior: Posterior, boxes: np.ndarray) -> None:
        """A face that has been lost may soon show again nearby."""
        chances = self._poses.level_chances(longer_sides(boxes))
        posterior.unseen += self._poses.scattered(boxes, _RETURNING * chances, reach=1)

    def welcome(self, count: int) -> None:
        """This many new faces have been found."""
        self._arrived += count

    def observe(self, faces: Detections, looked: bool) -> None:
        """Learn from a frame's faces."""
        if (due := self._frames >= self._next_lesson) or looked:
            self._bodies[:] = 0
            for body in (faces.boxes + longer_sides(faces.boxes)[:, None] * _BODY).tolist():
                self._bodies[self._poses.cells_in(body)] = 1
        if due:
            self._next_lesson = self._frames + _LEARN_EVERY
            self._learn(faces)

    def _learn(self, faces: Detections) -> None:
        poses = self._poses
        self.faces += (max(len(faces), 1) - self.faces) * max(1 / (1 + self._frames // _LEARN_EVERY), 0.1)
        self._arrived, self._foreseen = _MEMORY * self._arrived, _MEMORY * self._foreseen
        surprise = max((self._arrived + _PRIOR_ARRIVALS) / (self._foreseen + _PRIOR_ARRIVALS), _LEAST_SURPRISE)
        self._sightings *= _MEMORY
        if len(faces):
            self._sightings += poses.scattered(faces.boxes, poses.level_chances(longer_sides(faces.boxes)), _REACH)
        seen = float(self._sightings.sum())
        learnt = (1 - _LEAST_PRIOR) / (seen + _PRIOR_SIGHTINGS)
        places = learnt * self._sightings + (1 - learnt * seen) * poses.prior
        self._arrivals = _TURNOVER * surprise * self.faces * places
