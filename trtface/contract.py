"""What a model states about itself: how it reads pixels, how its outputs decode, and what its scores mean.

The planner, the search, hiding and the kernels read this, and hold no constant of any one model. It is stored in
checkpoints, ONNX files and engine manifests. docs/contract.md describes the output maps.
"""

from dataclasses import dataclass
from typing import Literal

MAX_LEVELS = 6
LANDMARKS = 5
# The units of every model's maps. An imported model's last layers are rescaled to them.
CENTRE_VARIANCE = 0.1
SIZE_VARIANCE = 0.2
MAX_LOG_SIZE = 8.0  # keeps exp() finite whatever a network outputs


@dataclass(frozen=True)
class Level:
    """One detection layer: square anchors of side `size`, `stride` pixels apart.

    Its output map is (batch, channels, rows, columns). Each cell holds `split` x `split` anchors in reading order,
    and each anchor has the channels dx, dy, dw, dh, then its background logits, then the face logit. If the model
    has landmarks, the cell's last ten channels are their x and y, which its anchors share.
    """

    stride: int
    size: int
    backgrounds: int = 1
    split: int = 1
    name: str = ""  # of the output; by default it is named for the stride

    def __post_init__(self) -> None:
        if min(self.stride, self.size, self.backgrounds, self.split) < 1:
            raise ValueError("a level's numbers must be positive")
        object.__setattr__(self, "name", self.name or f"stride{self.stride}")

    @property
    def channels(self) -> int:
        """Of one anchor."""
        return 4 + self.backgrounds + 1

    @property
    def anchor_channels(self) -> int:
        """Of all the anchors in a cell."""
        return self.split**2 * self.channels


@dataclass(frozen=True)
class Normalisation:
    """What the first layer sees: (pixel - mean) * scale. The graph does this, so callers always give uint8 BGR."""

    mean: tuple[float, float, float] = (0, 0, 0)  # blue, green, red
    scale: float = 1
    rgb: bool = False  # the stored weights expect red first


@dataclass(frozen=True)
class FaceSizes:
    """The faces that one pass finds, in pixels of the network's input."""

    smallest: int = 10  # below this, most are missed
    reliable: int = 24  # from here on, a face is found about as well as a larger one
    largest: int = 360  # beyond this, a pass over a smaller copy does better
    whole_image: int = 512  # with a short side up to this, one pass finds even a face that fills the image


@dataclass(frozen=True, kw_only=True)
class Contract:
    network: str
    normalisation: Normalisation = Normalisation()
    pad_to: int  # images are padded to a multiple of this, so that few shapes ever run
    any_size: bool = True  # whether it also runs on sides that are no such multiple
    levels: tuple[Level, ...]
    landmarks: bool = False
    # A box's side is its anchor's times exp(0.2 d), or times 1 + 0.2 d.
    box_sides: Literal["exponential", "linear"] = "exponential"
    # A score is the sigmoid of the face logit minus the strongest background logit, or the geometric mean of the
    # sigmoids of an anchor's last two channels.
    scoring: Literal["max-out", "geometric-mean"] = "max-out"
    threshold: float  # the score at which false alarms and missed faces are balanced
    hiding_threshold: float = 0.2  # the score below which there is hardly ever a face
    nms_iou: float
    nms_margin: float = 0  # pixels that NMS adds to each box's width and height
    face_sizes: FaceSizes = FaceSizes()

    def __post_init__(self) -> None:
        if not 1 <= len(self.levels) <= MAX_LEVELS or self.pad_to < 1:
            raise ValueError(f"a model has 1 to {MAX_LEVELS} levels, and a positive `pad_to`")

    @property
    def weak_threshold(self) -> float:
        """The score from which a box may keep a track alive."""
        return (2 * self.hiding_threshold + self.threshold) / 3

    @property
    def decoding_flags(self) -> int:
        """As the kernels' `Decoding` numbers them."""
        return self.landmarks + 2 * (self.box_sides == "linear") + 4 * (self.scoring == "geometric-mean")

    def runnable(self, size: tuple[int, int]) -> tuple[int, int]:
        """The smallest input that holds this size and that the network takes."""
        step = 1 if self.any_size else self.pad_to
        return -(-size[0] // step) * step, -(-size[1] // step) * step

    def map_channels(self, level: Level) -> int:
        return level.anchor_channels + 2 * LANDMARKS * self.landmarks


def s3fd_levels(first_split: int = 1) -> tuple[Level, ...]:
    """Six strides, anchors of four times the stride, and max-out at the smallest."""
    first = Level(stride=4, size=16, backgrounds=3, split=first_split)
    return first, *(Level(stride, 4 * stride) for stride in (8, 16, 32, 64, 128))
