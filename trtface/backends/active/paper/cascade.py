"""The paper's oracle: a boosted cascade of Haar features, read from OpenCV's files and asked at one pose at a time."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from trtface import files
from trtface.backends.active.paper.compiled import compiled
from trtface.errors import TrtfaceError

_LEAST_CONTRAST = 10.0  # a window's standard deviation, as in OpenCV
_LARGEST_FILE = 20_000_000


class Cascade(NamedTuple):
    side: np.ndarray  # (1,): of the window that it was trained on
    stages: np.ndarray  # (stages, 2): where its stumps end, and the sum that they must reach
    stumps: np.ndarray  # (stumps, 3): the threshold, and the votes below and above it
    rectangles: np.ndarray  # (stumps, 3, 5): x, y, width, height and weight

    @staticmethod
    def read(path: Path) -> "Cascade":
        text = files.read_bytes(path, _LARGEST_FILE)
        try:
            if b"<!DOCTYPE" in text or (root := ElementTree.fromstring(text).find("cascade")) is None:
                raise ValueError("it is not in OpenCV's current format")
            if root.findtext("featureType") != "HAAR" or root.findtext("width") != root.findtext("height"):
                raise ValueError("its features are not Haar's, or its window is not square")
            if any(_numbers(each) != [0] for each in root.iter("tilted")):
                raise ValueError("it has tilted features")
            features = [[*map(_numbers, each), [0] * 5][:3] for each in root.iterfind("features/_/rects")]
            stages, stumps, rectangles = [], [], []
            for stage in root.iterfind("stages/_"):
                for weak in stage.iterfind("weakClassifiers/_"):
                    if len(node := _numbers(weak.find("internalNodes"))) != 4:
                        raise ValueError("it is made of trees, and not of stumps")
                    stumps.append([node[3], *_numbers(weak.find("leafValues"))])
                    rectangles.append(features[int(node[2])])
                stages.append([len(stumps), *_numbers(stage.find("stageThreshold"))])
            parts = (_numbers(root.find("width")), stages, stumps, rectangles)
            return Cascade(*(np.array(part, np.float32) for part in parts)).checked()
        except (ElementTree.ParseError, ValueError, IndexError) as error:
            raise TrtfaceError(
                f"{path} is no cascade that trtface reads: {error}.", "Use one like haarcascade_frontalface_alt.xml."
            ) from error

    def checked(self) -> "Cascade":
        """The compiled code checks no index. Raises ValueError."""
        count, boxes = len(self.stumps), self.rectangles
        if [part.shape for part in self] != [(1,), (len(self.stages), 2), (count, 3), (count, 3, 5)] or count == 0:
            raise ValueError("its parts do not match")
        inside = (boxes[..., :4] >= 0).all() and (boxes[..., :2] + boxes[..., 2:4] <= self.side).all()
        ends = self.stages[:, 0]
        if not (inside and 8 <= self.side[0] <= 64 and (np.diff(ends, prepend=0) > 0).all() and ends[-1] == count):
            raise ValueError("its features or stages are out of range")
        return self

    def scaled(self, sizes: np.ndarray, stride: int) -> "ScaledCascade":
        """For windows of these sizes, in integral images whose rows are `stride` apart."""
        factor = (sizes / self.side[0])[:, None, None, None]
        near = np.rint(self.rectangles[..., :2] * factor)
        far = np.rint((self.rectangles[..., :2] + self.rectangles[..., 2:4]) * factor)
        # Rounding changes areas, so the first rectangle's weight is set again to cancel the others on a flat patch.
        area, weights = (far - near).prod(axis=-1), np.tile(self.rectangles[..., 4], (len(sizes), 1, 1))
        weights[..., 0] = -(weights * area)[..., 1:].sum(axis=-1) / np.maximum(area[..., 0], 1)
        border = np.rint(factor[:, 0, 0]).repeat(2, axis=1)
        return ScaledCascade(
            sizes.astype(np.int64),
            _corners(near, far, stride).reshape(len(sizes), -1, 12),
            weights,
            _corners(border, sizes[:, None] - border, stride),
            (sizes - 2 * border[:, 0]).astype(np.float64) ** 2,
            self.stages,
            self.stumps,
            stride,
        )


class ScaledCascade(NamedTuple):
    sizes: np.ndarray
    corners: np.ndarray  # (sizes, stumps, 12): offsets from the window's corner
    weights: np.ndarray
    inner: np.ndarray  # (sizes, 4): the corners of the part that contrast is measured on
    inner_area: np.ndarray
    stages: np.ndarray
    stumps: np.ndarray
    stride: int


class Integrals(NamedTuple):
    sums: np.ndarray  # flat int32
    squares: np.ndarray  # flat float64
    width: int
    height: int


@compiled
def ask(cascade: ScaledCascade, image: Integrals, x: int, y: int, size: int) -> int:
    """The stages passed at this centre and size number: all for a face. -1, with no evaluation, outside the image."""
    if not 0 <= size < len(cascade.sizes):
        return -1
    side = cascade.sizes[size]
    left, top = x - side // 2, y - side // 2
    if left < 0 or top < 0 or left + side > image.width or top + side > image.height:
        return -1
    at, sums, squares = np.uint32(top * cascade.stride + left), image.sums, image.squares
    a, b, c, d = (
        at + cascade.inner[size, 0],
        at + cascade.inner[size, 1],
        at + cascade.inner[size, 2],
        at + cascade.inner[size, 3],
    )
    area, total = cascade.inner_area[size], sums[a] - sums[b] - sums[c] + sums[d]
    spread = area * (squares[a] - squares[b] - squares[c] + squares[d]) - float(total) ** 2
    if spread <= (_LEAST_CONTRAST * area) ** 2:
        return 0
    norm, corners, weights, stumps, first = np.sqrt(spread), cascade.corners, cascade.weights, cascade.stumps, 0
    for stage in range(len(cascade.stages)):
        end, votes = int(cascade.stages[stage, 0]), 0.0
        for stump in range(first, end):
            value = 0.0
            for part in range(3 if weights[size, stump, 2] else 2):
                inside = (
                    sums[at + corners[size, stump, 4 * part]]
                    - sums[at + corners[size, stump, 4 * part + 1]]
                    - sums[at + corners[size, stump, 4 * part + 2]]
                    + sums[at + corners[size, stump, 4 * part + 3]]
                )
                value += weights[size, stump, part] * inside
            votes += stumps[stump, 1 + (value >= stumps[stump, 0] * norm)]
        if votes < cascade.stages[stage, 1] - 1e-5:
            return stage
        first = end
    return len(cascade.stages)


@compiled
def confirm(cascade: ScaledCascade, image: Integrals, x: int, y: int, size: int, face: np.ndarray) -> int:
    """A face passes at many neighbouring poses, and clutter at few. Fills `face` with their mean x, y and side,
    and their count. Gives the evaluations made."""
    step, calls = max(1, round(cascade.sizes[size] / 20)), 0
    face[:] = 0
    for other in range(max(size - 1, 0), min(size + 2, len(cascade.sizes))):
        for near_y in (y - step, y, y + step):
            for near_x in (x - step, x, x + step):
                answer = ask(cascade, image, near_x, near_y, other)
                calls += answer >= 0
                if answer == len(cascade.stages):
                    face[0] += near_x
                    face[1] += near_y
                    face[2] += cascade.sizes[other]
                    face[3] += 1
    for column in range(3):
        face[column] /= max(face[3], 1)
    return calls


def _numbers(element: ElementTree.Element | None) -> list[float]:
    return [float(word) for word in (element.text or "").split()] if element is not None else []


def _corners(near: np.ndarray, far: np.ndarray, stride: int) -> np.ndarray:
    offsets = [y[..., 1] * stride + x[..., 0] for y in (near, far) for x in (near, far)]
    return np.stack(offsets, axis=-1).astype(np.uint32)
