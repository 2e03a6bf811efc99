"""S3FD's anchors, and how a network's output maps lie over them."""

from dataclasses import dataclass

MAX_LEVELS = 6
CENTRE_VARIANCE = 0.1
SIZE_VARIANCE = 0.2
MAX_LOG_SIZE = 8.0  # keeps exp() finite whatever a network outputs


@dataclass(frozen=True)
class Level:
    """One detection layer: square anchors of side `size`, `stride` pixels apart.

    Its output map is (batch, split * split * channels, rows, columns). Each cell holds
    `split` x `split` anchors in reading order, and each anchor has the channels
    dx, dy, dw, dh, then its background logits, then the face logit.
    """

    stride: int
    size: int
    backgrounds: int = 1
    split: int = 1

    @property
    def name(self) -> str:
        return f"stride{self.stride}"

    @property
    def channels(self) -> int:
        return 4 + self.backgrounds + 1

    @property
    def map_channels(self) -> int:
        return self.split**2 * self.channels


def s3fd_levels(first_split: int = 1) -> tuple[Level, ...]:
    """Six strides, anchors of four times the stride, and max-out at the smallest."""
    first = Level(stride=4, size=16, backgrounds=3, split=first_split)
    return first, *(Level(stride, 4 * stride) for stride in (8, 16, 32, 64, 128))
