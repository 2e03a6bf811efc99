"""One picture of a source."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from trtface.pixels import Pixels

if TYPE_CHECKING:
    from trtface.media.inputs.source import Source


@dataclass(eq=False)
class Frame:
    pixels: Pixels  # as decoded; a GPU takes these with no colour conversion
    origin: "Source"
    index: int = 0  # counting those dropped
    time: float = 0.0  # seconds since the source's first frame
    stamp: Fraction | None = None  # a file's own timestamp, in seconds
    duration: Fraction | None = None
    dropped: int = 0  # a live source's frames so far that a newer one overtook
    captured: float | None = None  # `time.monotonic()` when a live source delivered it
    delay: float | None = None  # seconds from then until its faces were found

    @property
    def source(self) -> str:
        """Its name, with any password hidden."""
        return self.origin.name

    @cached_property
    def image(self) -> np.ndarray:
        """Upright uint8 BGR."""
        return self.pixels.bgr()
