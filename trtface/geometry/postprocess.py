"""Max-out, threshold, decoding and NMS: the NumPy twin of cpp_plugins/postprocess.cu."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trtface.constants import DEFAULT_MAX_FACES
from trtface.geometry.anchors import CENTRE_VARIANCE, MAX_LOG_SIZE, SIZE_VARIANCE, Level
from trtface.geometry.boxes import grown, nms

Scored = tuple[np.ndarray, np.ndarray]  # float32 boxes (N, 4), and their falling scores (N,)


@dataclass(frozen=True)
class Selection:
    """Which of a pass's anchors become faces."""

    threshold: float
    nms_iou: float
    max_faces: int = DEFAULT_MAX_FACES
    nms_margin: float = 0  # see Network

    @property
    def min_logit(self) -> float:
        if self.threshold in (0, 1):
            return math.inf if self.threshold else -math.inf
        return float(np.float32(math.log(self.threshold / (1 - self.threshold))))

    @property
    def max_candidates(self) -> int:
        """Only the best this many go into NMS, which bounds its time. A face draws about ten."""
        return 10 * self.max_faces


def nothing() -> Scored:
    return np.zeros((0, 4), np.float32), np.zeros(0, np.float32)


def postprocess(maps: Sequence[np.ndarray], levels: Sequence[Level], selection: Selection) -> Scored:
    """From one image's maps, each (channels, rows, columns), to faces in the network's input pixels."""
    with np.errstate(invalid="ignore", over="ignore"):
        least = selection.min_logit
        tables = [table for pair in zip(maps, levels, strict=True) if (table := _candidates(*pair, least)) is not None]
        if not tables:
            return nothing()
        table = np.concatenate(tables, axis=1)
        if not math.isfinite(table.sum()):
            table = table[:, np.isfinite(table).all(axis=0)]
        table = table.take((-table[4]).argsort(kind="stable")[: selection.max_candidates], axis=1)
        centre = table[5:7] + CENTRE_VARIANCE * table[7] * table[:2]
        half = 0.5 * table[7] * np.exp(np.minimum(SIZE_VARIANCE * table[2:4], MAX_LOG_SIZE))
        boxes = np.concatenate([centre - half, centre + half]).T
        overlapping = grown(boxes, selection.nms_margin) if selection.nms_margin else boxes
        kept = nms(overlapping, selection.nms_iou, selection.max_faces)
        return boxes[kept], 1 / (1 + np.exp(-table[4].take(kept)))


def merge(found: Sequence[Scored], nms_iou: float) -> Scored:
    """The faces of several passes over one image, each once."""
    if len(found) <= 1:
        return found[0] if found else nothing()
    boxes, scores = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-scores, kind="stable")
    kept = order[nms(boxes[order], nms_iou, len(order))]
    return boxes[kept], scores[kept]


def _candidates(output: np.ndarray, level: Level, min_logit: float) -> np.ndarray | None:
    """A column for each: dx, dy, dw, dh, logit, and the anchor's x, y and side."""
    values = output.reshape(level.split**2, level.channels, -1)
    background = values[:, 4]
    for index in range(1, level.backgrounds):
        background = np.maximum(background, values[:, 4 + index])
    logits = (values[:, -1] - background).ravel()
    passing = (logits >= min_logit).nonzero()[0]
    if len(passing) == 0:
        return None
    part, cell = np.divmod(passing, values.shape[2])
    row, column = np.divmod(cell, output.shape[2])
    table = np.empty((8, len(passing)), np.float32)
    table[:4] = values[part, :4, cell].T
    table[4] = logits.take(passing)
    if level.split > 1:
        column, row = column * level.split + part % level.split, row * level.split + part // level.split
    table[5], table[6], table[7] = column, row, level.size
    table[5:7] = (table[5:7] + 0.5) * level.stride
    return table
