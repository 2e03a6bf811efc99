"""What one detector loses against another, with no labels."""

from dataclasses import dataclass, field

import numpy as np

from trtface.detections import Detections
from trtface.geometry.boxes import iou
from trtface.graph.calibration import Comparison

# Scores near the threshold cross it at the slightest change. A face is lost or gained "clearly" when
# the other detector does not have it even this far below the threshold.
MARGIN = 0.1
_SAME_FACE_IOU = 0.5


def search_threshold(threshold: float) -> float:
    """What both detectors must run at, for the comparison to see near misses."""
    return max(threshold - MARGIN, threshold / 2)


@dataclass(frozen=True, eq=False)
class Difference:
    """In one picture."""

    kept: Detections  # the candidate's view of the faces that both find
    lost: Detections
    gained: Detections
    clearly_lost: int
    clearly_gained: int
    overlaps: np.ndarray  # of every pair in which either side reaches its threshold
    drifts: np.ndarray

    @property
    def severity(self) -> float:
        clear, unclear = self.clearly_lost + self.clearly_gained, len(self.lost) + len(self.gained)
        return clear + 0.1 * unclear + 0.1 * float(self.drifts.max(initial=0) + (1 - self.overlaps.min(initial=1)))


def difference(reference: Detections, candidate: Detections, thresholds: tuple[float, float]) -> Difference:
    overlap = iou(reference.boxes, candidate.boxes)
    pairs = []
    for row in np.flatnonzero((overlap >= _SAME_FACE_IOU).any(axis=1)):
        column = overlap[row].argmax()
        if overlap[row, column] >= _SAME_FACE_IOU:
            pairs.append((row, column, overlap[row, column]))
            overlap[:, column] = 0
    table = np.array(pairs).reshape(-1, 3)
    rows, columns = table[:, :2].astype(int).T

    before, after = reference.scores >= thresholds[0], candidate.scores >= thresholds[1]
    both, either = before[rows] & after[columns], before[rows] | after[columns]
    lost, gained = before.copy(), after.copy()
    lost[rows[both]] = gained[columns[both]] = False
    return Difference(
        candidate[np.sort(columns[both])],
        reference[lost],
        candidate[gained],
        int(before.sum() - before[rows].sum()),
        int(after.sum() - after[columns].sum()),
        table[either, 2],
        abs(reference.scores[rows] - candidate.scores[columns])[either],
    )


@dataclass
class Tally:
    """Differences added up, in constant memory."""

    counts: np.ndarray = field(default_factory=lambda: np.zeros(6, int))
    pairs: int = 0
    overlap: float = 0
    drift: float = 0
    worst_drift: float = 0

    def add(self, each: Difference) -> None:
        lost, gained = len(each.lost), len(each.gained)
        self.counts += (1, len(each.kept) + lost, lost, gained, each.clearly_lost, each.clearly_gained)
        self.pairs += len(each.drifts)
        self.overlap += float(each.overlaps.sum())
        self.drift += float(each.drifts.sum())
        self.worst_drift = max(self.worst_drift, float(each.drifts.max(initial=0)))

    def comparison(self) -> Comparison:
        photos, faces, lost, gained, clearly_lost, clearly_gained = self.counts.tolist()
        overlap, drift = (round(total / max(self.pairs, 1), 4) for total in (self.overlap, self.drift))
        return Comparison(
            photos, faces, lost, gained, clearly_lost, clearly_gained, overlap, drift, round(self.worst_drift, 4)
        )
