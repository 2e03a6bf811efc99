"""The search of one video. Each frame's posterior, moved with its faces, is the next frame's prior."""

import math
import time
from dataclasses import replace

import numpy as np

from trtface.backends.active.candidates import MOST_DOUBT, Candidates
from trtface.backends.active.change import Change
from trtface.backends.active.following import follow, patch_of
from trtface.backends.active.habits import Habits
from trtface.backends.active.search import Search
from trtface.detections import Detections
from trtface.geometry.boxes import iou, nms, sides
from trtface.geometry.passes import Size, size_of

_PRICE = 1.0  # the share of a frame's faces that the work of a dense pass is worth
_DEAREST_CALL = 0.35  # faces; so one that has been lost is always worth a close-up
_SPARE_TIME = 0.3  # what is left of the price when a budget has time to spare
_FOLLOWING_SHARE, _ASKING_SHARE = 0.4, 0.88  # of the time that is left; taking in the answers needs the rest
_CLEAR = 0.1  # above the threshold: a new face with this score counts as an arrival
_STIRRED, _MUCH_CHANGE = 0.1, 0.25  # of a box
_STIR, _MOST_WAIT = 0.03, 4  # until this share of the image has changed, so many frames are thought about as one
_STILL = 0.025  # of a face's side: a smaller step is noise
_UNLIKE = 0.5  # a face whose correlation with its patch has fallen by this much is no longer there
_DRIFT_BY_UNLIKENESS, _DRIFT_BY_CHANGE, _DRIFT_A_FRAME = 0.015, 0.025, 1e-5  # variances of a score
_DRIFT_BY_SURPRISE = 0.3  # of the square of a score's last change
_LUCK = 0.4  # of a rise in score
_UNSEEN = 0.25  # below the threshold: the score that a new candidate is taken to have had
_SAME_FACE, _SAME_BOX = 0.1, 0.7  # IoU
_STILL_WEIGHT, _MOVING_WEIGHT = 0.15, 0.6  # of a new box, against the one that was followed


class VideoSearch:
    def __init__(self, search: Search) -> None:
        self._search, self._threshold = search, search.selection.threshold
        self._clear = self._threshold + _CLEAR
        self._size: Size = (0, 0)
        self._faces, self._waited = Detections.empty(), 0  # the last result, and the frames since

    def find(self, image: np.ndarray, deadline: float) -> Detections:
        if size_of(image) != self._size:
            return self._begin(image, deadline)
        changed = self._change.look(image)
        shares = self._change.by_box(self.posterior.candidates.faces.boxes)
        self._waited += 1
        if self._waited < _MOST_WAIT and self._faces.complete and changed < _STIR and not self._any_stirred(shares):
            return self._faces
        posterior, frames, self._waited = self.posterior, self._waited, 0
        moved = self._follow(image, shares, _sooner(deadline, _FOLLOWING_SHARE))
        self._habits.pass_frames(posterior, self._change.take() if changed else None, frames)
        before = posterior.candidates
        if len(before):
            before.notes["drift"] += frames * _DRIFT_A_FRAME
            before.notes["stake"] += frames * posterior.at_stake(before)
        discount = _SPARE_TIME if deadline < math.inf else 1
        price = min(self._price_a_face * self._habits.faces, self._dearest)
        complete = self._search.resume(image, posterior, price, _sooner(deadline, _ASKING_SHARE), discount=discount)
        if asked := posterior.candidates is not before:
            self._take_in(image, before)
        if asked or moved:
            self._faces = posterior.faces()
            if moved and len(self._faces) > 1:
                self._faces = self._faces[nms(self._faces.boxes, self._search.selection.nms_iou, len(self._faces))]
        self._habits.observe(self._faces, asked)
        if self._faces.complete != complete:
            self._faces = replace(self._faces, complete=complete)
        return self._faces

    def _begin(self, image: np.ndarray, deadline: float) -> Detections:
        search, self._size = self._search, size_of(image)
        self.posterior, complete = search.begin(image, deadline, keeps_weak=True)
        self._change, self._habits = Change(self.posterior.poses, image), Habits(self.posterior.poses)
        self._price_a_face = _PRICE / search.chooser(self._size).dense_work
        self._dearest = _DEAREST_CALL / search.oracle.work(search.oracle.sight.canvases[0])
        self._remember(image, self._fresh_faces())
        self._faces, self._waited = replace(self.posterior.faces(), complete=complete), 0
        self._habits.observe(self._faces, looked=True)
        return self._faces

    def _any_stirred(self, shares: list[float]) -> bool:
        known = self.posterior.candidates
        return any(
            score >= self._threshold and earlier + share >= _STIRRED
            for score, earlier, share in zip(
                known.faces.scores.tolist(), known.notes["changed"].tolist(), shares, strict=True
            )
        )

    def _follow(self, image: np.ndarray, shares: list[float], deadline: float) -> bool:
        """Move the candidates whose pixels have changed. True if there were any to move."""
        known = self.posterior.candidates
        if len(known) == 0:
            return False
        notes, changed = known.notes, known.notes["changed"]
        changed += shares
        if not (rows := [row for row, share in enumerate(changed.tolist()) if share >= _STIRRED]):
            return False
        boxes, scores = known.faces.boxes.tolist(), known.faces.scores.tolist()
        velocity, doubt, drift, patches = notes["velocity"], notes["doubt"], notes["drift"], notes["patch"]
        steps, any_followed = np.zeros((len(known), 2), np.float32), False
        for row in sorted(rows, key=changed.__getitem__, reverse=True):
            if scores[row] < self._threshold or doubt[row] >= 1:
                drift[row] += _DRIFT_BY_CHANGE * changed[row]
                changed[row] = 0
                continue
            if any_followed and time.perf_counter() > deadline:  # it may have left, so much change withholds it
                doubt[row] = min(doubt[row] + MOST_DOUBT * shares[row] / _MUCH_CHANGE, 0.99)
                changed[row] += _STIRRED  # so that its turn comes
                continue
            changed[row] = 0
            box, any_followed = boxes[row], True
            across, down, likeness = follow(image, box, velocity[row].tolist(), patches[row])
            doubt[row] = min(((1 - likeness) / _UNLIKE) ** 3, 1)
            drift[row] += _DRIFT_BY_UNLIKENESS * max(1 - likeness, 0)
            if doubt[row] >= MOST_DOUBT:
                steps[row] = velocity[row]
            elif math.hypot(across, down) > _STILL * (box[3] - box[1]):
                steps[row] = velocity[row] = across, down
            else:
                velocity[row] = 0
        if any_followed:
            self.posterior.candidates = Candidates(known.faces.moved(np.ones_like(steps), steps), notes)
        return any_followed

    def _take_in(self, image: np.ndarray, before: Candidates) -> None:
        """Faces that the oracle has just found take over from those that were followed."""
        after = self.posterior.candidates
        overlaps = iou(after.faces.boxes, before.faces.boxes)
        same = overlaps > _SAME_FACE
        _weigh_looks(after, (same * before.faces.scores).max(axis=1, initial=self._threshold - _UNSEEN), self._clear)
        rows = self._fresh_faces()
        new = ~same[rows][:, before.reported(self._threshold)].any(axis=1)
        self._habits.welcome(int((new & (after.faces.scores[rows] >= self._clear)).sum()))
        if (lost := (before.faces.scores >= self._clear) & ~same.any(axis=0)).any():
            self._habits.lose(self.posterior, before.faces.boxes[lost])
        if len(rows) and len(before):
            self.posterior.candidates = _continued(before, after, rows, overlaps[rows])
        self._remember(image, rows)

    def _fresh_faces(self) -> np.ndarray:
        known = self.posterior.candidates
        return (known.notes["fresh"] & (known.faces.scores >= self._threshold)).nonzero()[0]

    def _remember(self, image: np.ndarray, rows: np.ndarray) -> None:
        """These faces get new patches to be followed by."""
        known = self.posterior.candidates
        known.notes["fresh"] = False
        for row, box in zip(rows.tolist(), known.faces.boxes[rows].tolist(), strict=True):
            known.notes["patch"][row] = patch_of(image, box)


def _weigh_looks(after: Candidates, earlier_scores: np.ndarray, clear: float) -> None:
    surprise = after.notes["fresh"] * (after.faces.scores - earlier_scores)
    # A score that has just changed is likely to go on changing, or the look was a poor one.
    after.notes["drift"] += _DRIFT_BY_SURPRISE * np.square(surprise)
    # Weak boxes are looked at again and again, so one that has just risen a little is often a fluke.
    luck = _LUCK * surprise.clip(min=0) * (after.faces.scores < clear)
    after.faces.scores[:] -= luck
    after.notes["expected"] -= luck


def _sooner(deadline: float, share: float) -> float:
    return deadline if deadline == math.inf else deadline - (1 - share) * (deadline - time.perf_counter())


def _continued(before: Candidates, after: Candidates, rows: np.ndarray, overlaps: np.ndarray) -> Candidates:
    """These rows keep their faces' velocities, and most of their boxes: each look places a box a little differently."""
    new = after.faces.boxes[rows]
    earlier, overlap = overlaps.argmax(axis=1), overlaps.max(axis=1, keepdims=True)
    old, velocity = before.faces.boxes[earlier], before.notes["velocity"][earlier]
    after.notes["velocity"][rows] = velocity * (overlap > _SAME_FACE)
    weight = np.where(velocity.any(axis=1, keepdims=True), _MOVING_WEIGHT, _STILL_WEIGHT)
    boxes = np.where(overlap > _SAME_BOX, old + weight * (new - old), new)
    factors, offsets = np.ones((len(after), 2), np.float32), np.zeros((len(after), 2), np.float32)
    factors[rows] = factor = sides(boxes) / np.maximum(sides(new), 1e-6)
    offsets[rows] = boxes[:, :2] - factor * new[:, :2]
    return Candidates(after.faces.moved(factors, offsets), after.notes)
