"""A batch's output maps as one flat list of anchors, which is how the losses see them."""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from trtface.contract import CENTRE_VARIANCE, LANDMARKS, MAX_LOG_SIZE, SIZE_VARIANCE, Contract, Level


@dataclass(frozen=True)
class Predictions:
    logits: Tensor  # (batch, anchors): face minus the strongest background
    offsets: Tensor  # (batch, anchors, 4)
    anchors: Tensor  # (anchors, 3): centre x, centre y, side. Level by level, in reading order
    grids: Tensor  # (levels, 5): stride, anchor side, rows, columns, index of the first anchor
    maps: list[Tensor]
    contract: Contract

    @staticmethod
    def from_maps(maps: list[Tensor], contract: Contract) -> "Predictions":
        logits, offsets = [], []
        for output, level in zip(maps, contract.levels, strict=True):
            cells = output[:, : level.anchor_channels].float().unflatten(1, (level.split, level.split, level.channels))
            values = cells.permute(0, 4, 1, 5, 2, 3).flatten(1, 4)
            logits.append(values[..., -1] - values[..., 4:-1].amax(-1))
            offsets.append(values[..., :4])
        layout = _layout(contract.levels, tuple(output.shape[2:] for output in maps), maps[0].device)
        return Predictions(torch.cat(logits, 1), torch.cat(offsets, 1), *layout, maps, contract)

    def boxes(self, image: Tensor, anchor: Tensor) -> Tensor:
        """The predicted x1, y1, x2, y2 at these indices."""
        offsets, anchors = self.offsets[image, anchor], self.anchors[anchor]
        centre = anchors[..., :2] + CENTRE_VARIANCE * anchors[..., 2:] * offsets[..., :2]
        half = anchors[..., 2:] / 2 * (SIZE_VARIANCE * offsets[..., 2:]).clamp(max=MAX_LOG_SIZE).exp()
        return torch.cat([centre - half, centre + half], -1)

    def landmarks(self, image: Tensor, anchor: Tensor) -> Tensor:
        """The predicted points (N, 5, 2) at these indices."""
        points = self.anchors.new_zeros(len(anchor), LANDMARKS, 2)
        levels = torch.bucketize(anchor, self.grids[:, 4].contiguous(), right=True) - 1
        for index, (output, level) in enumerate(zip(self.maps, self.contract.levels, strict=True)):
            own, cell_side = (levels == index).nonzero()[:, 0], level.stride * level.split
            cells = self.anchors[anchor[own], :2] // cell_side
            column, row = cells.long().T
            offsets = output[image[own], level.anchor_channels :, row, column].float().unflatten(1, (LANDMARKS, 2))
            points[own] = (cells[:, None] + 0.5) * cell_side + CENTRE_VARIANCE * level.size * offsets
        return points

    def offsets_to(self, boxes: Tensor, anchor: Tensor) -> Tensor:
        """The offsets that would put these anchors on these boxes."""
        centre, side = self.anchors[anchor].split([2, 1], -1)
        shift = ((boxes[:, :2] + boxes[:, 2:]) / 2 - centre) / (CENTRE_VARIANCE * side)
        return torch.cat([shift, ((boxes[:, 2:] - boxes[:, :2]) / side).log() / SIZE_VARIANCE], -1)


@lru_cache(maxsize=16)
def _layout(levels: tuple[Level, ...], shapes: tuple[torch.Size, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    """The anchors and the grids of maps with these shapes."""
    anchors, grids, first = [], [], 0
    for level, shape in zip(levels, shapes, strict=True):
        rows, columns = (level.split * side for side in shape)
        y, x = (torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).T + 0.5) * level.stride
        anchors.append(torch.stack([x, y, torch.full_like(x, level.size)], 1))
        grids.append((level.stride, level.size, rows, columns, first))
        first += rows * columns
    return torch.cat(anchors).to(device), torch.tensor(grids).to(device)


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Of boxes that broadcast against each other."""
    shared = (torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).clamp(min=0).prod(-1)
    areas = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1)
    return shared / (areas - shared).clamp(min=1e-6)
