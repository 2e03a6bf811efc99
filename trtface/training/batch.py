"""What a step of training is fed."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Sample(NamedTuple):
    image: np.ndarray  # uint8 BGR
    boxes: np.ndarray  # (N, 4)
    ignored: np.ndarray  # (N,)


class Batch(NamedTuple):
    images: Tensor  # uint8 (batch, height, width, 3)
    boxes: Tensor  # (faces, 4), of all images together
    owners: Tensor  # (faces,): the image that each is in
    ignored: Tensor  # (faces,)

    @staticmethod
    def of(samples: list[Sample]) -> "Batch":
        images, boxes, ignored = zip(*samples, strict=True)
        return Batch(
            torch.from_numpy(np.stack(images)),
            torch.from_numpy(np.concatenate(boxes)).float(),
            torch.from_numpy(np.repeat(np.arange(len(samples)), [len(each) for each in boxes])),
            torch.from_numpy(np.concatenate(ignored)),
        )

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))
