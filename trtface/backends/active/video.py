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
_DEAREST_CALL = 0.6  # faces; so one that has been lost is always worth a close-up
_SPARE_TIME = 0.3  # what is left of the price when a budget has time to spare
_FOLLOWING_SHARE, _ASKING_SHARE = 0.4, 0.88  # of the time that is left; taking in the answers needs the rest
_CLEAR = 0.1  # above the threshold: a new face with this score counts as an arrival
_MUCH_CHANGE = 0.25  # of a box
_STILL = 0.025  # of a face's side: a smaller step is noise
_UNLIKE = 0.5  # a face whose correlation with its patch has fallen by this much is no longer there
_DRIFT_BY_UNLIKENESS, _DRIFT_BY_CHANGE, _DRIFT_A_FRAME = 0.015, 0.04, 1e-5  # variances of a score
_DRIFT_BY_SURPRISE = 0.3  # of the square of a score's last change
_UNSEEN = 0.25  # below the threshold: the score that a new candidate is taken to have had
_SAME_FACE, _SAME_BOX = 0.1, 0.7  # IoU
_STILL_WEIGHT, _MOVING_WEIGHT = 0.15, 0.6  # of a new box, against the one that was followed


class VideoSearch:
    def __init__(self, search: Search) -> None:
        self._search, self._threshold = search, search.selection.threshold
        self._size: Size = (0, 0)

    def find(self, image: np.ndarray, deadline: float) -> Detections:
        if size_of(image) != self._size:
            return self._begin(image, deadline)
        posterior, changed = self.posterior, self._change.look(image)
        moved = (changed or posterior.candidates.notes["overdue"].any()) and self._follow(
            image, _sooner(deadline, _FOLLOWING_SHARE)
        )
        self._habits.pass_frame(posterior, self._change.by_cell() if changed else None)
        before = posterior.candidates
        if len(before):
            before.notes["drift"] += _DRIFT_A_FRAME
            before.notes["stake"] += posterior.at_stake(before)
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
        return self._result(complete)

    def _begin(self, image: np.ndarray, deadline: float) -> Detections:
        search, self._size = self._search, size_of(image)
        self.posterior, complete = search.begin(image, deadline, keeps_weak=True)
        self._change, self._habits = Change(self.posterior.poses, image), Habits(self.posterior.poses)
        self._price_a_face = _PRICE / search.chooser(self._size).dense_work
        self._dearest = _DEAREST_CALL / search.oracle.work(search.oracle.sight.canvases[0])
        self._take_in(image, None)
        self._faces = self.posterior.faces()
        self._habits.observe(self._faces, looked=True)
        return self._result(complete)

    def _result(self, complete: bool) -> Detections:
        return self._faces if self._faces.complete == complete else replace(self._faces, complete=complete)

    def _follow(self, image: np.ndarray, deadline: float) -> bool:
        """Move the candidates whose pixels have changed. True if there were any to move."""
        known = self.posterior.candidates
        if len(known) == 0:
            return False
        shares, overdue = self._change.by_box(known.faces.boxes), known.notes["overdue"]
        late = overdue.tolist()
        if not (rows := [row for row, share in enumerate(shares) if share or late[row]]):
            return False
        notes, boxes, scores = known.notes, known.faces.boxes.tolist(), known.faces.scores.tolist()
        velocity, doubt, drift, patches = notes["velocity"], notes["doubt"], notes["drift"], notes["patch"]
        steps, any_followed = np.zeros((len(known), 2), np.float32), False
        for row in sorted(rows, key=lambda row: not late[row]):
            if scores[row] < self._threshold or doubt[row] >= 1:
                drift[row] += _DRIFT_BY_CHANGE * shares[row]
                continue
            overdue[row] = any_followed and time.perf_counter() > deadline
            if overdue[row]:  # it may have left, so it is withheld if much of it has changed
                doubt[row] = min(doubt[row] + MOST_DOUBT * shares[row] / _MUCH_CHANGE, 0.99)
                continue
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

    def _take_in(self, image: np.ndarray, before: Candidates | None) -> None:
        """Faces that the oracle has just found take over from those that were followed, and get new patches."""
        after = self.posterior.candidates
        rows = (after.notes["fresh"] & (after.faces.scores >= self._threshold)).nonzero()[0]
        fresh, after.notes["fresh"] = after.notes["fresh"].copy(), False
        if before is not None:
            reported, overlaps = before.reported(self._threshold), iou(after.faces.boxes, before.faces.boxes)
            same = overlaps > _SAME_FACE
            # A score that has just changed is likely to go on changing, or the look was a poor one.
            earlier = (same * before.faces.scores).max(axis=1, initial=self._threshold - _UNSEEN)
            after.notes["drift"] += fresh * _DRIFT_BY_SURPRISE * np.square(after.faces.scores - earlier)
            new = ~same[rows][:, reported].any(axis=1)
            self._habits.welcome(int((new & (after.faces.scores[rows] >= self._threshold + _CLEAR)).sum()))
            if (lost := (before.faces.scores >= self._threshold + _CLEAR) & ~same.any(axis=0)).any():
                self._habits.lose(self.posterior, before.faces.boxes[lost])
            if len(rows) and len(before):
                self.posterior.candidates = after = _continued(before, after, rows, overlaps[rows])
        for row, box in zip(rows.tolist(), after.faces.boxes[rows].tolist(), strict=True):
            after.notes["patch"][row] = patch_of(image, box)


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
