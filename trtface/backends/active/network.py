"""The default oracle: the network, on canvases of a few fixed shapes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trtface.backends.active import costs
from trtface.backends.active.answers import Answers
from trtface.backends.active.questions import Question, Sight
from trtface.backends.cpu import CpuBackend
from trtface.contract import Contract
from trtface.detections import Detections
from trtface.geometry.passes import Size
from trtface.pixels import Pixels

CANVASES = ((96, 96), (160, 128), (256, 160), (320, 256), (512, 288))
_USES_WORTH_COMPILING = 6  # of a canvas. Compiling them all at once would double the time to start
_MARGIN, _LARGEST_CLOSE_UP = 16, 56
_LARGEST_OPENING = 1920 * 1088
# Their aspects, and their shares of the pixels that seem to fit. The machine's speed will differ from the trial's.
_OPENINGS = (*((16 / 9, share) for share in (1.45, 1.2, 1, 0.8, 0.64, 0.5)), (4 / 3, 0.85), (3 / 4, 0.85))


def weakest_score(contract: Contract) -> float:
    """Of a box that is worth a second look."""
    return 0.9 * contract.hiding_threshold


class NetworkOracle:
    def __init__(self, cpu: CpuBackend, answers: Answers) -> None:
        contract, sizes = cpu.contract, cpu.contract.face_sizes
        self.sight = Sight(
            answers,
            sizes.reliable,
            CANVASES,
            _MARGIN,
            octaves=3,
            whole_octaves=int(math.log2(sizes.largest / sizes.smallest)),
            overview=min(CANVASES[0]),
            close_up=min(2 * sizes.reliable, _LARGEST_CLOSE_UP),
            largest=sizes.largest,
            skims=True,
        )
        self.landmarks = contract.landmarks
        self.openings: list[Size] = []
        self._cpu, self._strong = cpu, cpu.selection
        self._weak = replace(self._strong, threshold=min(weakest_score(contract), self._strong.threshold))
        self._sizes_run = costs.SizesRun()
        self._uses: Counter[Size] = Counter()

    def work(self, canvas: Size) -> float:
        return costs.pass_work(canvas)

    def dense_work(self, size: Size) -> float:
        return costs.dense_work(self._cpu, size)

    def setup_work(self, size: Size) -> float:
        return self._sizes_run.setup_work(size)

    def answer(self, image: np.ndarray, question: Question, deadline: float) -> tuple[Detections, np.ndarray]:
        canvas, placings = np.zeros((1, question.canvas[1], question.canvas[0], 3), np.uint8), []
        for view in question.views:
            (x, y), (pixels, (across, down, left, top)) = view.corner, view.pixels(image)
            height, width = pixels.shape[:2]
            canvas[0, y : y + height, x : x + width] = pixels
            placings.append((across, down, left - x * across, top - y * down, 2 * x + width, 2 * y + height, width))
        self._uses[question.canvas] += 1
        if self._uses[question.canvas] == _USES_WORTH_COMPILING:
            self._cpu.prepare([question.canvas], wait=False)
        self._cpu.stopwatch.lap("search")
        [faces] = self._cpu.find(canvas, self._weak)
        placed, shown_in = np.array(placings, np.float32), np.zeros(len(faces), np.intp)
        if len(placings) > 1:
            apart = abs((faces.boxes[:, :2] + faces.boxes[:, 2:])[:, None] - placed[:, 4:6])
            shown_in = (np.maximum(apart[..., 0], apart[..., 1]) - placed[:, 6]).argmin(axis=1)
        placed = placed[shown_in]
        return faces.moved(placed[:, :2], placed[:, 2:4]), shown_in

    def dense(self, image: np.ndarray, weak: bool, deadline: float) -> Detections:
        frame = Pixels.of(image)
        self._sizes_run.add(frame.size)
        self._cpu.stopwatch.lap("search")
        self._cpu.selection = self._weak if weak else self._strong
        return self._cpu([frame])[0]

    def prepare_openings(self, work: float) -> None:
        call = self.work((0, 0))
        pixels = min((work - call) / (self.work((1, 1)) - call), _LARGEST_OPENING)
        if pixels > math.prod(CANVASES[1]):
            self.openings = sorted({_canvas_of(share * pixels, aspect) for aspect, share in _OPENINGS} - set(CANVASES))
        self.prepare(self.openings)

    def prepare(self, canvases: Sequence[Size]) -> None:
        self._cpu.prepare(canvases)

    def expect(self, size: Size) -> None:
        self._cpu.expect(size)
        self._sizes_run.add(size)

    def close(self) -> None:
        self._cpu.close()


def _canvas_of(pixels: float, aspect: float) -> Size:
    """Of the canvases with at most these pixels, the one that shows an image of this aspect the largest."""
    fitting = [(width, 32 * int(pixels / width / 32)) for width in range(64, 1921, 32)]
    width, height = max(fitting, key=lambda each: min(each[0], each[1] * aspect))
    return width, min(height, 32 * math.ceil(width / aspect / 32))
