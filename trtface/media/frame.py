"""One picture of a source."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from trtface.detections import Detections
from trtface.geometry.passes import Rectangle
from trtface.pixels import Pixels


class Origin:
    """What a frame knows of its source."""

    name: str
    path: Path | None = None
    still = False  # one photo, unrelated to any other
    live = False  # it goes on whether or not its frames are taken
    borrowed = False  # its maker may reuse a frame's memory for the next, so nothing is read ahead
    paged = False  # its frames are the pages of a document

    @property
    def unrelated(self) -> bool:
        """Whether a frame says nothing about the next."""
        return self.still or self.paged


@dataclass(eq=False)
class Frame:
    pixels: Pixels  # as decoded; a GPU takes these with no colour conversion
    origin: Origin
    index: int = 0  # counting those dropped
    time: float = 0.0  # seconds since the source's first frame
    stamp: Fraction | None = None  # a file's own timestamp, in seconds
    duration: Fraction | None = None
    dropped: int = 0  # a live source's frames so far that a newer one overtook
    captured: float | None = None  # `time.monotonic()` when a live source delivered it
    delay: float | None = None  # seconds from then until its faces were found
    profile: bytes | None = None  # a photo's ICC profile, which its copies and crops keep
    wall_time: float | None = None  # `time.time()` when a live source delivered it, or when a file's was searched
    to_hide: Detections | None = None  # when hiding: every face, in a zone or not, and not smoothed

    @property
    def source(self) -> str:
        """Its name, with any password hidden."""
        return self.origin.name

    @cached_property
    def image(self) -> np.ndarray:
        """Upright uint8 BGR."""
        return self.pixels.bgr()

    def part(self, rectangle: Rectangle) -> tuple[np.ndarray, tuple[int, int]]:
        """As `Pixels.part`. A borrowed frame that has waited keeps its picture only in `image`."""
        return (Pixels.of(self.image) if "image" in vars(self) else self.pixels).part(rectangle)
