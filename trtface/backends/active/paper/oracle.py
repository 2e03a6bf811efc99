"""The paper's configuration of the search: edge counts lead to the poses in a view at which the cascade is asked."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from trtface.backends.active.answers import SHOWN_SIZES, Answers
from trtface.backends.active.paper.poses import BAND, SMALLEST
from trtface.backends.active.paper.search import GreyTile, PaperSearch
from trtface.backends.active.questions import Question, Sight
from trtface.detections import Detections
from trtface.geometry.passes import Size

_A_CALL, _A_PIXEL = 2e-4, 2e-7  # work, in the units of costs.py
_ONES = np.ones(len(SHOWN_SIZES))
# The cascade notices every face that fills its window and no other, and scores it alike at any scale.
_ANSWERS = Answers(
    noticed=_ONES * (SHOWN_SIZES > 1), offset=0 * _ONES, slope=_ONES, spread=0.08 * _ONES, least_close_up=48
)


class CascadeOracle:
    landmarks = False
    sight = Sight(
        _ANSWERS,
        SMALLEST,
        canvases=((64, 64), (96, 96), (192, 144), (384, 288)),
        margin=24,
        octaves=1,
        whole_octaves=1,
        overview=64,
        close_up=1.3 * SMALLEST,
        largest=0.8 * SMALLEST * BAND,
        skims=False,
    )

    def __init__(self, search: PaperSearch) -> None:
        self._search = search
        self.openings: list[Size] = []

    def work(self, canvas: Size) -> float:
        return _A_CALL + _A_PIXEL * math.prod(canvas)

    def dense_work(self, size: Size) -> float:
        return _A_CALL + _A_PIXEL * math.prod(size) * self._search.finest(size) ** 2 / (1 - BAND**-2)

    def setup_work(self, size: Size) -> float:
        return 0

    def answer(self, image: np.ndarray, question: Question, deadline: float) -> tuple[Detections, np.ndarray]:
        found = []
        for view in question.views:
            pixels, (_, _, left, top) = view.pixels(image)
            tile = GreyTile(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), (int(left), int(top)), view.scale)
            found.append(self._search.search_tile(tile, deadline, thorough=question.candidates is not None))
        return Detections.concatenate(found), np.repeat(np.arange(len(found)), [len(each) for each in found])

    def dense(self, image: np.ndarray, weak: bool, deadline: float) -> Detections:
        return self._search.search_image(image, deadline)

    def prepare_openings(self, work: float) -> None:
        """A shrunken view tells it nothing of smaller faces, so it has no use for one."""

    def prepare(self, canvases: Sequence[Size]) -> None:
        """Its compiled code takes any size."""

    def expect(self, size: Size) -> None:
        """Likewise."""

    def close(self) -> None:
        """It holds only arrays."""
