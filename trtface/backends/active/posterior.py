"""What the search believes about one image, and how an answer changes that.

Faces that no question has noticed are a Poisson process: each cell of each level holds how many are expected there.
Those that have been noticed are candidates.
"""

import math

import numpy as np

from trtface.backends.active.candidates import Candidates, longer_sides
from trtface.backends.active.poses import Poses
from trtface.backends.active.questions import GRID, Question, View
from trtface.detections import Detections
from trtface.geometry.boxes import centres, nms, sides
from trtface.geometry.postprocess import Selection

_EXACT, _CLOSE = 0.04, 0.07  # the spread of a score at the dense pass's own scale, and in a close-up
_FORGOTTEN = 0.27  # a candidate that a good look scores this far below the threshold is dropped
_SHOWN_WELL = 0.9  # of the size in a close-up
_PROBABLE = 0.1  # spreads by which an expected score must pass the threshold
_CUT = 0.08  # of its side: a box that ends this near the edge of its view may be only a part of a face
_PART = 0.6  # a new box with this share of its area in a face that its view did not judge is a part of that face
_SIZE_ERROR = 1.6  # the factor by which a coarse view may mistake a face's size
_CROWD_EVIDENCE = 3.0  # the small faces in one part of a photo that double the expectation for the rest
_MOST_A_CELL = 4  # faces
_COMPANY_REACH = 3  # cells


class Posterior:
    def __init__(self, poses: Poses, selection: Selection, faces: float, landmarks: bool, keeps_weak: bool) -> None:
        """It begins by expecting this many faces. A video keeps weak candidates, which may become faces."""
        self.keeps_weak, self.learns_crowding = keeps_weak, poses.sight.skims
        self.poses, self.threshold, self._nms_iou = poses, selection.threshold, selection.nms_iou
        # A window that is moved to the grid must still settle its cells, or it would be chosen again and again.
        self._margin = poses.sight.margin - GRID / 2
        self.unseen = faces * poses.prior
        # What a look would put right. In a photo that is `unseen`; a video adds it up over the frames that it waits.
        self.stakes = self.unseen.copy()
        self.candidates = Candidates.of(Detections.empty(landmarks))

    def faces(self) -> Detections:
        """Those to report, best first."""
        found = self.candidates.faces
        rows = self.candidates.reported(self.threshold).nonzero()[0]
        return found[rows[(-found.scores[rows]).argsort(kind="stable")]]

    def at_stake(self, candidates: Candidates) -> np.ndarray:
        """The chance that each is reported wrongly, or wrongly left out. A close-up would put that right."""
        return candidates.risk(self.threshold) + candidates.notes["doubt"] * (candidates.faces.scores >= self.threshold)

    def replace_with(self, dense: Detections) -> None:
        """The dense pass leaves nothing open."""
        self.unseen[:] = self.stakes[:] = 0
        keep = (dense.scores >= self.threshold - _FORGOTTEN) & self.poses.in_zones(dense.boxes)
        self.candidates = Candidates.of(dense[keep])
        self.candidates.notes["spread"] = _EXACT

    def update(self, question: Question, faces: Detections, shown_in: np.ndarray) -> None:
        """Take in the answer to a question that has views."""
        poses, close = self.poses, question.candidates is not None
        margin = poses.sight.margin / 2 if close else self._margin
        views = np.array(
            [(*view.inset(margin, poses.size), *view.inset(0, poses.size), view.scale) for view in question.views]
        )
        found = self._noticed(faces, views[shown_in], close)
        if len(found):
            found.notes["stake"] = self._first_stakes(found, question.candidates)
        if not close:
            self._settle(question.views[0])
            if self.learns_crowding and len(found):
                self._expect_company(found, question.views[0])
        kept = self._unanswered(views, question.candidates)
        if len(found) and len(kept):
            found = found[(~_parts_of(found.faces.boxes, kept.faces.boxes[kept.reported(self.threshold)])).nonzero()[0]]
        self.candidates = kept + found
        if len(found) and (len(kept) or len(views) > 1):
            both = self.candidates
            order = np.lexsort((-both.faces.scores, (both.uncertainty() + both.notes["doubt"]).round(1)))
            self.candidates = both[order[nms(both.faces.boxes[order], self._nms_iou, len(order))]]

    def _first_stakes(self, found: Candidates, asked: np.ndarray | None) -> np.ndarray:
        """A close-up is the last word, except that a face which it cut gets one more."""
        if asked is None:
            return self.at_stake(found)
        notes = self.candidates.notes
        return found.notes["doubt"] * (not (notes["fresh"][asked] * notes["doubt"][asked]).any())

    def _noticed(self, faces: Detections, views: np.ndarray, close: bool) -> Candidates:
        """Candidates from an answer's boxes, each with its own view."""
        found = Candidates.of(faces)
        if len(found) == 0:
            return found
        poses, answers, notes, scales = self.poses, self.poses.sight.answers, found.notes, views[:, 8]
        sides = longer_sides(faces.boxes)
        inside, whole = _placed_in(faces.boxes, sides, views)
        notes["spread"] = _CLOSE if close else _EXACT
        keep = faces.scores >= self.threshold - _FORGOTTEN
        if not close and scales[0] < poses.finest:
            shown, tables = sides * scales, (answers.offset, answers.slope, answers.spread)
            offset, slope, notes["spread"] = (poses.at_size(table, shown) for table in tables)
            notes["expected"] = offset + slope * faces.scores
            keep |= shown < poses.sight.close_up
            # Shrinking lowers a small face's score. Where the dense pass would probably pass it, so does the search.
            probable = notes["expected"] - _PROBABLE * notes["spread"] >= self.threshold
            faces.scores[probable & (faces.scores < self.threshold)] = np.nextafter(self.threshold, 1, dtype=np.float32)
        notes["doubt"] = ~whole
        keep &= inside & (whole | (faces.scores >= self.threshold))
        keep &= (sides * _SIZE_ERROR >= poses.coverage.min_face) & (sides <= _SIZE_ERROR * poses.coverage.max_face)
        return found[(keep & poses.in_zones(faces.boxes)).nonzero()[0]]

    def _unanswered(self, views: np.ndarray, asked: np.ndarray | None) -> Candidates:
        """The candidates that these views could not judge better than they are known."""
        known = self.candidates
        if len(known) == 0 or (asked is not None and len(asked) == len(known)):
            return known[np.zeros(0, np.intp)]
        sides, scales = longer_sides(known.faces.boxes), views[:, None, 8]
        inside, whole = _placed_in(known.faces.boxes, sides, views[:, None])
        clear = (sides * scales >= _SHOWN_WELL * self.poses.sight.close_up) | (scales >= self.poses.finest)
        answered = (inside & whole & clear & (sides * scales <= self.poses.sight.largest)).any(axis=0)
        if asked is not None:
            answered[asked] = True
        return known[(~answered).nonzero()[0]]

    def _settle(self, view: View) -> None:
        """No unseen face is left that this view would have noticed."""
        poses, inner = self.poses, view.inset(self._margin, self.poses.size)
        octaves = poses.sight.whole_octaves if view.is_whole(poses.size) else poses.sight.octaves
        level = math.log2(poses.finest / view.scale)
        first, cells = poses.level_of(view.scale), poses.cells_in(inner)
        for grid in (self.unseen, self.stakes):
            grid[first : first + octaves, cells[0], cells[1]] = 0
            if first > level + 1e-6:  # a scale between two levels notices a part of the finer one
                grid[first - 1][cells] *= 1 - (first - level)

    def _expect_company(self, found: Candidates, view: View) -> None:
        """Faces come in groups of a like size. Each one that was hard to notice stands for others that were missed."""
        poses, boxes, finer = self.poses, found.faces.boxes, self.poses.level_of(view.scale)
        shown, real = longer_sides(boxes) * view.scale, np.square(found.notes["expected"].clip(0, 1))
        if not view.is_whole(poses.size):
            small = float(real[shown < poses.sight.reliable * (1 if finer else 2)].sum())
            self.unseen[: finer + 1] *= 1 + (small / _CROWD_EVIDENCE) ** 2
        if finer:
            missed = real * (1 / np.maximum(poses.at_size(poses.sight.answers.noticed, shown), 0.1) - 1)
            self.unseen[finer - 1] += poses.scattered(boxes, missed[None], _COMPANY_REACH)[0] * (
                self.unseen[finer - 1] > 0
            )
        self.unseen.clip(max=_MOST_A_CELL, out=self.unseen)
        self.stakes[:] = self.unseen


def _parts_of(boxes: np.ndarray, faces: np.ndarray) -> np.ndarray:
    shared = np.minimum(boxes[:, None, 2:], faces[:, 2:]) - np.maximum(boxes[:, None, :2], faces[:, :2])
    areas, own = np.maximum(shared, 0).prod(axis=2), sides(boxes).prod(axis=1, keepdims=True)
    return ((areas > _PART * own) & (_PART * sides(faces).prod(axis=1) > own)).any(axis=1)


def _placed_in(boxes: np.ndarray, sides: np.ndarray, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each box has its centre in a view's inner part, and whether the view shows all of it."""
    middle, slack = centres(boxes), _CUT * sides[:, None]
    inside = (middle >= views[..., 0:2]) & (middle <= views[..., 2:4])
    whole = (boxes[:, :2] - slack >= views[..., 4:6]) & (boxes[:, 2:] + slack <= views[..., 6:8])
    return inside[..., 0] & inside[..., 1], whole[..., 0] & whole[..., 1]
