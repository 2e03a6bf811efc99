"""What a step of training is fed."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trtface.detections import MIRRORED_LANDMARKS


class Sample(NamedTuple):
    image: np.ndarray  # uint8 BGR
    boxes: np.ndarray  # (N, 4)
    ignored: np.ndarray  # (N,)
    landmarks: np.ndarray  # (N, 5, 2), NaN where they are not known
    scores: np.ndarray  # (N,): 1, or the teacher's score of a model-labelled face


class Batch(NamedTuple):
    images: Tensor  # uint8 (batch, height, width, 3)
    owners: Tensor  # (faces,): the image that each face is in. The rest are as in a Sample, for all images together
    boxes: Tensor
    ignored: Tensor
    landmarks: Tensor
    scores: Tensor

    @staticmethod
    def of(samples: list[Sample]) -> "Batch":
        images, *labels = zip(*samples, strict=True)
        boxes, ignored, landmarks, scores = (torch.from_numpy(np.concatenate(each)) for each in labels)
        owners = torch.from_numpy(np.repeat(np.arange(len(samples)), [len(sample.boxes) for sample in samples]))
        return Batch(torch.from_numpy(np.stack(images)), owners, boxes.float(), ignored, landmarks.float(), scores)

    def mirrored(self) -> "Batch":
        width, boxes, points = self.images.shape[2], self.boxes.clone(), self.landmarks[:, MIRRORED_LANDMARKS]
        boxes[:, ::2] = width - boxes[:, ::2].flip(1)
        points[..., 0] = width - points[..., 0]
        return self._replace(images=self.images.flip(2), boxes=boxes, landmarks=points)

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))
