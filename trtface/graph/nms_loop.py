"""Greedy NMS as an ONNX loop over tensors of fixed shapes.

ONNX has an operator for it, but its output's shape depends on the data, and TensorRT for RTX cannot build it.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_AT_ONCE = 32  # candidates that a round weighs; a usual frame then takes one or two rounds


class Nodes:
    """Adds nodes to a graph. Numbers and arrays among their inputs become constants."""

    def __init__(self, graph: onnx.GraphProto, names: Iterator[str] | None = None) -> None:
        self.graph, self.names = graph, names or map("decode/{}".format, itertools.count())

    def __call__(self, kind: str, *inputs: str | float | np.ndarray, **attributes: Any) -> str:
        return self.several(1, kind, *inputs, **attributes)[0]

    def several(self, count: int, kind: str, *inputs: str | float | np.ndarray, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self._constant(np.asarray(each)) for each in inputs]
        outputs = list(itertools.islice(self.names, count))
        self.graph.node.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def slice(self, tensor: str, start: int, end: int, axis: int = 2) -> str:
        return self("Slice", tensor, ints(start), ints(end), ints(axis))

    def test(self, comparison: str, left: str, right: str | float | np.ndarray) -> str:
        """As ones and zeros."""
        return self("Cast", self(comparison, left, right), to=TensorProto.FLOAT)

    def _constant(self, value: np.ndarray) -> str:
        value = value.astype(np.float32) if value.dtype.kind == "f" else value
        self.graph.initializer.append(numpy_helper.from_array(value, name := next(self.names)))
        return name


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def suppress(outer: Nodes, boxes: str, scores: str, count: int, iou: float) -> str:
    """The scores (1, count) of the boxes (count, 4), with zero for each box that a better one suppresses.

    A round takes the best candidates that are still waiting. Greedy NMS would keep those that no better one among
    them overlaps, so they are kept, and all that they overlap stop waiting.
    """
    op, at_once = Nodes(onnx.GraphProto(name="round"), outer.names), min(_AT_ONCE, count)
    step, going, waiting, kept = itertools.islice(op.names, 4)
    best, numbers = op.several(2, "TopK", waiting, ints(at_once))
    numbers = op("Reshape", numbers, ints(at_once))
    overlaps = _overlaps(op, op("Gather", boxes, numbers), op("Transpose", boxes), iou)

    real = op.test("Greater", best, 0.0)
    beats = op("Mul", op("Gather", overlaps, numbers, axis=1), np.triu(np.ones((at_once, at_once)), 1))
    accepted = op("Mul", real, op.test("Less", op("MatMul", real, beats), 0.5))
    itself = op.test("Equal", op("Reshape", numbers, ints(at_once, 1)), np.arange(count, dtype=np.int64)[None])
    chosen = op("MatMul", accepted, itself)
    still_waiting = op("Mul", waiting, op.test("Less", op("Add", chosen, op("MatMul", accepted, overlaps)), 0.5))
    now_kept = op("Add", kept, op("Mul", chosen, waiting))
    go_on = op("Greater", op("ReduceSum", still_waiting, keepdims=0), 0.0)

    declare, row = helper.make_tensor_value_info, (TensorProto.FLOAT, [1, count])
    op.graph.input.extend([declare(step, TensorProto.INT64, []), declare(going, TensorProto.BOOL, [])])
    op.graph.input.extend([declare(waiting, *row), declare(kept, *row)])
    op.graph.output.extend(
        [declare(go_on, TensorProto.BOOL, []), declare(still_waiting, *row), declare(now_kept, *row)]
    )
    limits = np.array(count, np.int64), np.array(True)
    return outer.several(2, "Loop", *limits, scores, np.zeros((1, count)), body=op.graph)[1]


def _overlaps(op: Nodes, rows: str, columns: str, iou: float) -> str:
    """Of some boxes (N, 4) with all of them (4, count), as ones and zeros (N, count)."""
    first, second = (
        [op.slice(boxes, at, at + 1, axis) for at in range(4)] for boxes, axis in ((rows, 1), (columns, 0))
    )
    common = [
        op("Relu", op("Sub", op("Min", first[axis + 2], second[axis + 2]), op("Max", first[axis], second[axis])))
        for axis in (0, 1)
    ]
    areas = [op("Mul", op("Sub", x2, x1), op("Sub", y2, y1)) for x1, y1, x2, y2 in (first, second)]
    shared = op("Mul", *common)
    return op.test("Greater", shared, op("Mul", op("Sub", op("Add", *areas), shared), float(iou)))
