"""Max-out, threshold, decoding and NMS: the NumPy twin of cpp_plugins/postprocess.cu."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trtface.constants import DEFAULT_MAX_FACES
from trtface.contract import CENTRE_VARIANCE, LANDMARKS, MAX_LOG_SIZE, SIZE_VARIANCE, Contract
from trtface.detections import Detections
from trtface.geometry.boxes import grown, nms

# Candidates are the columns of one array while they are sorted, which saves a NumPy call for each of these rows.
_SHIFT, _GROWTH, _LOGIT, _CENTRE, _SIDE, _LEVEL, _ROWS = slice(0, 2), slice(2, 4), 4, slice(5, 7), 7, 8, 9


@dataclass(frozen=True)
class Selection:
    """Which of a pass's anchors become faces."""

    threshold: float
    nms_iou: float
    max_faces: int = DEFAULT_MAX_FACES
    nms_margin: float = 0  # see Contract

    @staticmethod
    def for_model(
        contract: Contract, threshold: float | None, nms_iou: float | None, max_faces: int | None
    ) -> "Selection":
        """What the user asked for, and the model's own values for the rest."""
        return Selection(
            contract.threshold if threshold is None else threshold,
            contract.nms_iou if nms_iou is None else nms_iou,
            max_faces or DEFAULT_MAX_FACES,
            contract.nms_margin,
        )

    @property
    def min_logit(self) -> float:
        if self.threshold in (0, 1):
            return math.inf if self.threshold else -math.inf
        return float(np.float32(math.log(self.threshold / (1 - self.threshold))))

    @property
    def max_candidates(self) -> int:
        """Only the best this many go into NMS, which bounds its time. A face draws about ten."""
        return 10 * self.max_faces


def postprocess(maps: Sequence[np.ndarray], contract: Contract, selection: Selection) -> Detections:
    """From one image's maps, each (channels, rows, columns), to faces in the network's input pixels."""
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        least = selection.min_logit
        tables = [table for pair in enumerate(maps) if (table := _candidates(*pair, contract, least)) is not None]
        if not tables:
            return Detections.empty(contract.landmarks)
        table = np.concatenate(tables, axis=1)
        if not math.isfinite(table.sum()):
            table = table[:, np.isfinite(table).all(axis=0)]
        table = table.take((-table[_LOGIT]).argsort(kind="stable")[: selection.max_candidates], axis=1)
        centre = table[_CENTRE] + CENTRE_VARIANCE * table[_SIDE] * table[_SHIFT]
        growth = SIZE_VARIANCE * table[_GROWTH]
        linear = contract.box_sides == "linear"
        half = 0.5 * table[_SIDE] * (np.maximum(1 + growth, 0) if linear else np.exp(np.minimum(growth, MAX_LOG_SIZE)))
        boxes = np.concatenate([centre - half, centre + half]).T
        overlapping = grown(boxes, selection.nms_margin) if selection.nms_margin else boxes
        kept = nms(overlapping, selection.nms_iou, selection.max_faces)
        table = table.take(kept, axis=1)
        points = _landmarks(maps, contract, table) if contract.landmarks else None
        return Detections(boxes[kept], 1 / (1 + np.exp(-table[_LOGIT])), landmarks=points)


def merge(found: Sequence[Detections], nms_iou: float) -> Detections:
    """The faces of one or more passes over one image, each once."""
    if len(found) == 1:
        return found[0]
    faces = Detections.concatenate(found).best_first()
    return faces[nms(faces.boxes, nms_iou, len(faces))]


def _candidates(index: int, output: np.ndarray, contract: Contract, min_logit: float) -> np.ndarray | None:
    level = contract.levels[index]
    values = output[: level.anchor_channels].reshape(level.split**2, level.channels, -1)
    logits = _logits(values, contract).ravel()
    passing = (logits >= min_logit).nonzero()[0]
    if len(passing) == 0:
        return None
    part, cell = np.divmod(passing, values.shape[2])
    row, column = np.divmod(cell, output.shape[2])
    table = np.empty((_ROWS, len(passing)), np.float32)
    table[:_LOGIT] = values[part, :4, cell].T
    table[_LOGIT] = logits.take(passing)
    if level.split > 1:
        column, row = column * level.split + part % level.split, row * level.split + part // level.split
    table[_CENTRE], table[_SIDE], table[_LEVEL] = (column, row), level.size, index
    table[_CENTRE] = (table[_CENTRE] + 0.5) * level.stride
    return table


def _logits(values: np.ndarray, contract: Contract) -> np.ndarray:
    """Of each anchor's score, from (anchors in a cell, channels, cells)."""
    if contract.scoring == "geometric-mean":
        first, second = np.exp(-values[:, -2]), np.exp(-values[:, -1])
        excess = first + second + first * second  # 1 / score ** 2 - 1, with nothing lost to cancellation
        return np.log((np.sqrt(1 + excess) + 1) / np.clip(excess, 1e-30, 1e30))
    background = values[:, 4]
    for channel in range(5, values.shape[1] - 1):
        background = np.maximum(background, values[:, channel])
    return values[:, -1] - background


def _landmarks(maps: Sequence[np.ndarray], contract: Contract, table: np.ndarray) -> np.ndarray:
    """Of the faces that NMS kept. They are offsets from the centre of the anchor's cell."""
    points = np.empty((table.shape[1], LANDMARKS, 2), np.float32)
    for index in set(map(int, table[_LEVEL].tolist())):
        level, own = contract.levels[index], (table[_LEVEL] == index).nonzero()[0]
        cell_side = level.stride * level.split
        cells = table[_CENTRE, own] // cell_side
        column, row = cells.astype(np.intp)
        offsets = maps[index][level.anchor_channels :, row, column].T.reshape(-1, LANDMARKS, 2)
        points[own] = (cells.T[:, None] + 0.5) * cell_side + CENTRE_VARIANCE * level.size * offsets
    return points
