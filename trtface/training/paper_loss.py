"""The paper's loss (sections 3.2 and 3.4): scale compensation, hard negatives, softmax and smooth L1."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from trtface.training.batch import Batch
from trtface.training.predictions import Predictions, iou

BACKGROUND = -1
_NEGATIVES_A_POSITIVE = 3
_SCORE_WEIGHT = 4.0
_FACES_AT_ONCE = 128  # bounds the faces-by-anchors matrix in a crowd


@dataclass(frozen=True)
class Matching:
    threshold: float
    compensate_to: int  # the paper's N: the mean number of matches after stage one

    def __call__(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        """For each anchor (centre x, centre y, side), the index of its face or BACKGROUND."""
        owner = torch.full((len(anchors),), BACKGROUND, device=anchors.device)
        if len(boxes) == 0:
            return owner
        corners = torch.cat([anchors[:, :2] - anchors[:, 2:] / 2, anchors[:, :2] + anchors[:, 2:] / 2], 1)
        closest = torch.full((len(anchors),), self.threshold, device=anchors.device)
        tops = []
        for first in range(0, len(boxes), _FACES_AT_ONCE):
            overlap = iou(boxes[first : first + _FACES_AT_ONCE, None], corners)
            best, face = overlap.max(0)
            owner = torch.where(best > closest, face + first, owner)
            closest = torch.maximum(best, closest)
            # A small face lies wholly inside many anchors, at one overlap: the nearest of them win.
            centres = (boxes[first : first + _FACES_AT_ONCE, :2] + boxes[first : first + _FACES_AT_ONCE, 2:]) / 2
            tops.append((overlap - 1e-6 * torch.cdist(centres, anchors[:, :2], p=1)).topk(max(self.compensate_to, 1)))
        overlap, top = (torch.cat(parts) for parts in zip(*tops, strict=True))
        faces = torch.arange(len(boxes), device=owner.device)[:, None].expand_as(top)

        short = torch.bincount(owner[owner >= 0], minlength=len(boxes)) < self.compensate_to
        compensated = short[:, None] & (overlap > 0.1) & (owner[top] == BACKGROUND)
        owner[top[compensated]] = faces[compensated]
        owner[top[:, 0]] = faces[:, 0]
        return owner


USUAL_MATCHING = Matching(threshold=0.5, compensate_to=0)
SCALE_COMPENSATION = Matching(threshold=0.35, compensate_to=9)  # as measured on 640-pixel crops of WIDER FACE


def paper_loss(predictions: Predictions, batch: Batch, matching: Matching = SCALE_COMPENSATION) -> Tensor:
    faces = torch.full_like(predictions.logits, BACKGROUND, dtype=torch.long)
    for image, row in enumerate(faces):
        own = (batch.owners == image).nonzero()[:, 0]
        owner = matching(batch.boxes[own], predictions.anchors)
        row[owner >= 0] = own[owner[owner >= 0]]
    positive = faces >= 0
    positive[positive.clone()] = ~batch.ignored[faces[positive]]

    # Softmax over face and the strongest background is the logistic loss of their difference.
    entropy = functional.binary_cross_entropy_with_logits(predictions.logits, positive.float(), reduction="none")
    background = entropy.masked_fill(faces >= 0, 0)
    counts = (_NEGATIVES_A_POSITIVE * positive.sum(1)).clamp(max=faces.shape[1])
    hardest = background.topk(int(counts.max())).values
    mined = hardest[torch.arange(hardest.shape[1], device=counts.device) < counts[:, None]]
    positives = int(positive.sum())
    score_loss = (entropy[positive].sum() + mined.sum()) / max(positives + len(mined), 1)

    wanted = predictions.offsets_to(batch.boxes[faces[positive]], positive.nonzero()[:, 1])
    box_loss = functional.smooth_l1_loss(predictions.offsets[positive], wanted, reduction="sum") / max(positives, 1)
    return _SCORE_WEIGHT * score_loss + box_loss
