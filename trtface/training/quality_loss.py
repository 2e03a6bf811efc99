"""The default loss: dynamic assignment, quality focal loss, distance IoU, and the landmarks' absolute error.

A score is trained towards the IoU of its own box, so NMS keeps the best-placed box.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from trtface.contract import SIZE_VARIANCE
from trtface.training.batch import Batch
from trtface.training.predictions import Predictions, iou

_NEARBY = 4  # a face's candidates: 4 x 4 anchors on each of the two levels nearest its size
_MOST_POSITIVES = 8
_BOX_WEIGHT, _LANDMARK_WEIGHT = 2.0, 0.8
_CLEAR_LANDMARKS = 48  # pixels; the points of a smaller face are hard to see, and count for less
_SURE_SCORE = 0.6  # a teacher's score below this lowers the target, so that the student ranks faces as it does
_SIZE_PRIOR, _NEUTRAL_FACE, _LARGE_FACE = 0.3, 24, 64
_USUAL_POSITIVES_AN_IMAGE = 40
_PLAIN_ENTROPY_SIDE = 720  # an anchor of this side would count its plain cross entropy in full


def quality_loss(predictions: Predictions, batch: Batch) -> Tensor:
    predictions = replace(predictions, logits=predictions.logits - _size_prior(predictions))
    candidates = _nearby_anchors(batch.boxes, predictions.grids)
    faces, anchors, quality = _assign(predictions, batch, candidates)
    images = batch.owners[faces]

    target, weight = torch.zeros_like(predictions.logits), torch.ones_like(predictions.logits)
    weight[batch.owners[batch.ignored, None], candidates[batch.ignored]] = 0
    weight[images, anchors] = 1
    certainty = (batch.scores[faces] / _SURE_SCORE).clamp(max=1)
    target[images, anchors] = quality * certainty
    entropy = functional.binary_cross_entropy_with_logits(predictions.logits, target, weight, reduction="none")
    # The focal factor hardly minds a score of 0.2, and the coarse levels have too few anchors to make up for that in
    # number. So each anchor also counts by its area, or their background would end near the threshold for hiding.
    emphasis = (predictions.logits.sigmoid() - target).square() + (predictions.anchors[:, 2] / _PLAIN_ENTROPY_SIDE) ** 2
    score_loss = (entropy * emphasis).sum()

    place_loss = _BOX_WEIGHT * _distance_iou_loss(predictions.boxes(images, anchors), batch.boxes[faces])
    if predictions.contract.landmarks:
        points = predictions.landmarks(images, anchors)
        place_loss += _LANDMARK_WEIGHT * certainty * _landmark_loss(points, batch.landmarks[faces], batch.boxes[faces])
    # Halfway to a constant, so that a face in a crowd does not count for less than one alone.
    positives = (len(faces) + _USUAL_POSITIVES_AN_IMAGE * len(batch.images)) / 2
    return (2 * score_loss + (place_loss * certainty * quality.clamp(min=0.2)).sum()) / positives


def _landmark_loss(points: Tensor, wanted: Tensor, boxes: Tensor) -> Tensor:
    error = (points - torch.where(wanted.isnan(), points.detach(), wanted)).abs().sum((1, 2))
    side = (boxes[:, 2:] - boxes[:, :2]).prod(1).sqrt()
    return error / side * (side / _CLEAR_LANDMARKS).clamp(0.3, 1.5)


def _size_prior(predictions: Predictions) -> Tensor:
    """What a logit learns to add for its box's height. Most false alarms are tiny, and large faces matter more."""
    sides = predictions.anchors[:, 2]
    growth = SIZE_VARIANCE * predictions.offsets[..., 3] * (sides < _LARGE_FACE)
    return _SIZE_PRIOR * ((sides.clamp(max=_LARGE_FACE) / _NEUTRAL_FACE).log() + growth)


def _nearby_anchors(boxes: Tensor, grids: Tensor) -> Tensor:
    """Anchor indices (faces, candidates), found by arithmetic and not by a faces-by-anchors matrix."""
    sides = (boxes[:, 2:] - boxes[:, :2]).prod(1).clamp(min=1).sqrt()
    nearest = (grids[:, 1] / sides[:, None]).log().abs().topk(2, largest=False).indices
    stride, _, rows, columns, first = grids[nearest].unsqueeze(-1).unbind(2)
    centre = (boxes[:, :2] + boxes[:, 2:])[:, None, None] / 2
    steps = torch.arange(_NEARBY, device=boxes.device) - _NEARBY // 2
    x = ((centre[..., 0] / stride).round().long() + steps).clamp(min=0).minimum(columns - 1)
    y = ((centre[..., 1] / stride).round().long() + steps).clamp(min=0).minimum(rows - 1)
    return ((first + y * columns)[..., None] + x[..., None, :]).flatten(1)


@torch.no_grad()
def _assign(predictions: Predictions, batch: Batch, candidates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Give each face the anchors that already find it best: more of them when they fit it well."""
    images, boxes = batch.owners[:, None], batch.boxes[:, None]
    overlap = iou(predictions.boxes(images, candidates), boxes)
    anchors = predictions.anchors[candidates]
    reach = (boxes[..., 2:] - boxes[..., :2]).clamp(min=10) / 2
    distance = ((anchors[..., :2] - (boxes[..., :2] + boxes[..., 2:]) / 2) / reach).square().sum(-1)
    merit = 3 * (overlap + 1e-3).log() + 0.5 * functional.logsigmoid(predictions.logits[images, candidates]) - distance

    best = merit.topk(_MOST_POSITIVES).indices
    wanted = overlap.topk(_MOST_POSITIVES).values.sum(1, keepdim=True).round().clamp(min=2)
    chosen = (torch.arange(_MOST_POSITIVES, device=best.device) < wanted) & ~batch.ignored[:, None]
    faces, rank = chosen.nonzero(as_tuple=True)
    anchor, quality = candidates[faces, best[faces, rank]], overlap[faces, best[faces, rank]]

    # An anchor that two faces want goes to the one it fits better.
    slot = batch.owners[faces] * predictions.logits.shape[1] + anchor
    highest = quality.new_zeros(predictions.logits.numel()).scatter_reduce(0, slot, quality, "amax")
    won = quality == highest[slot]
    return faces[won], anchor[won], quality[won]


def _distance_iou_loss(a: Tensor, b: Tensor) -> Tensor:
    diagonal = (torch.maximum(a[:, 2:], b[:, 2:]) - torch.minimum(a[:, :2], b[:, :2])).square().sum(1)
    apart = ((a[:, :2] + a[:, 2:] - b[:, :2] - b[:, 2:]) / 2).square().sum(1)
    return 1 - iou(a, b) + apart / diagonal.clamp(min=1e-6)
