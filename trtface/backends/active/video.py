"""The search of one video: it rechecks the faces that it knows, and looks for new ones where the picture changed."""

from dataclasses import replace

import cv2
import numpy as np

from trtface.backends.active.search import Prior, Search
from trtface.detections import Detections
from trtface.geometry.passes import Size, scale_size, size_of
from trtface.geometry.postprocess import Selection, merge

_CELL = 6  # pixels of the search's finest scale to one of the thumbnail
_LONGEST_THUMBNAIL = 240
_CHANGE = 14  # grey levels; above a sensor's noise
_LOOK_EVERY = 4  # frames
_SWEEP_EVERY = 64  # frames after which a place is due though nothing changed there
_STIRRED, _MOVED = 0.06, 0.55  # the share of a face that has changed since it was last checked
_RECHECK_EVERY = 3  # frames, for a face that only stirs


class VideoSearch:
    def __init__(self, search: Search, selection: Selection) -> None:
        self._search, self._threshold, self._nms_iou = search, selection.threshold, selection.nms_iou
        self._size: Size = (0, 0)

    def _restart(self, image: np.ndarray) -> None:
        self._size = size_of(image)
        self._cell = max(_CELL / self._search.scale, max(self._size) / _LONGEST_THUMBNAIL)
        self._looked_at = self._checked = self._thumbnail(image)
        self._checked = self._checked.copy()
        self._prior = Prior(np.ones(self._looked_at.shape, np.float32), self._cell)
        self._known = Detections.empty(self._search.landmarks)
        self._since_look, self._count, self._complete = 0, 0, True

    def find(self, image: np.ndarray, deadline: float) -> Detections:
        if size_of(image) != self._size:
            self._restart(image)
        self._count, self._since_look = self._count + 1, self._since_look + 1
        self._prior.resumed = self._count % _LOOK_EVERY != 1
        due = not (self._prior.resumed and self._complete)
        if due or len(self._known):
            thumbnail = self._thumbnail(image)
            self._complete = self._recheck(image, thumbnail, deadline)
            if due:
                self._complete &= self._look(image, thumbnail, deadline)
        if self._known.complete != self._complete:
            self._known = replace(self._known, complete=self._complete)
        return self._known

    def _recheck(self, image: np.ndarray, thumbnail: np.ndarray, deadline: float) -> bool:
        boxes, scores = self._known.boxes, self._known.scores
        turn, stale = self._count % _RECHECK_EVERY == 0, []
        for index, cells in enumerate(map(self._cells, boxes.tolist())):
            now = thumbnail[cells]
            changed = np.count_nonzero(cv2.absdiff(now, self._checked[cells]) > _CHANGE) / now.size
            urgent = changed > _MOVED and (scores[index] >= self._threshold or self._count % 2)
            if urgent or (turn and changed > _STIRRED) or self._count % _SWEEP_EVERY == 0:
                stale.append(index)
        if not stale:
            return True
        faces, done = self._search.recheck(image, boxes[stale], deadline)
        for box in boxes[stale[:done]].tolist():  # if it is lost, it is looked for
            self._prior.part(box)[:] += 1
        kept = np.ones(len(scores), bool)
        kept[stale[:done]] = False
        self._remember(faces, self._known[kept], thumbnail)
        return faces.complete

    def _look(self, image: np.ndarray, thumbnail: np.ndarray, deadline: float) -> bool:
        mass = self._prior.mass
        # A change of light or exposure moves every pixel alike.
        gain = (cv2.mean(self._looked_at)[0] + 1) / (cv2.mean(thumbnail)[0] + 1)
        changed = cv2.absdiff(cv2.convertScaleAbs(thumbnail, alpha=gain), self._looked_at) > _CHANGE
        mass += changed
        mass += self._since_look / _SWEEP_EVERY
        self._looked_at, self._since_look = thumbnail, 0
        for box, score in zip(self._known.boxes.tolist(), self._known.scores.tolist(), strict=True):
            if score >= self._threshold:
                self._prior.part(box)[:] = 0
        x, y, width, height = cv2.boundingRect((mass >= 1).view(np.uint8))
        if width == 0:
            return True
        near = (max((x - 2) * self._cell, 0), max((y - 2) * self._cell, 0))
        far = (min((x + width + 2) * self._cell, self._size[0]), min((y + height + 2) * self._cell, self._size[1]))
        faces = self._search.look(image, (*near, *far), deadline, self._prior)
        if len(faces):
            self._remember(faces, self._known, thumbnail)
        return faces.complete

    def _remember(self, faces: Detections, others: Detections, thumbnail: np.ndarray) -> None:
        for cells in map(self._cells, faces.boxes.tolist()):
            self._checked[cells] = thumbnail[cells]
        self._known = merge([each for each in (faces, others) if len(each)] or [faces], self._nms_iou)

    def _cells(self, box: list[float]) -> tuple[slice, slice]:
        rows, columns = self._checked.shape
        x1, y1, x2, y2 = (max(int(side / self._cell), 0) for side in box)
        return slice(min(y1, rows - 1), y2 + 1), slice(min(x1, columns - 1), x2 + 1)

    def _thumbnail(self, image: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(cv2.resize(image, scale_size(self._size, 1 / self._cell)), cv2.COLOR_BGR2GRAY)
