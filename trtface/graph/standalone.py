"""Graphs for other programs to run: of one fixed shape, and ending in final boxes through standard ONNX operators.

Decoding is written here as a graph because those programs can run neither our kernel nor its twin.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from trtface.contract import CENTRE_VARIANCE, LANDMARKS, MAX_LOG_SIZE, SIZE_VARIANCE, Contract, Level
from trtface.geometry.passes import Size
from trtface.geometry.postprocess import Selection
from trtface.graph.model import EXPORTED_FOR_OTHERS, Model
from trtface.graph.nms_loop import Nodes, ints, suppress
from trtface.graph.plugin import declare_final_outputs
from trtface.graph.runtimes import LiteralRuntime
from trtface.graph.spec import INPUT
from trtface.networks.layers import IMAGE

MOST_CANDIDATES = 3584  # anchors that go into NMS; TensorRT's TopK takes under 3,840


def standalone(model: Model, size: Size, batch: int, planar: bool, selection: Selection | None) -> onnx.ModelProto:
    """With no `selection`, it still outputs the raw maps. A `planar` input is float BGR with the channels first."""
    contract, (width, height) = model.spec, size
    padding = (-height % contract.pad_to, -width % contract.pad_to)
    blank = np.zeros((1, height + padding[0], width + padding[1], 3), np.uint8)
    maps = LiteralRuntime(model.graph, [level.name for level in contract.levels], None)(blank)

    result = onnx.ModelProto()
    result.CopyFrom(model.graph)
    helper.set_model_props(result, {EXPORTED_FOR_OTHERS: contract.network})
    graph = result.graph
    _fix_input(graph, (batch, height, width), planar, padding)
    del graph.output[:]
    if selection is None:
        for level, each in zip(contract.levels, maps, strict=True):
            graph.output.append(helper.make_tensor_value_info(level.name, TensorProto.FLOAT, (batch, *each.shape[1:])))
        return result
    _Decoder(graph, contract, batch).add_outputs([each.shape[2:] for each in maps], size, selection)
    declare_final_outputs(graph, contract, batch, selection.max_faces)
    return result


def _fix_input(graph: onnx.GraphProto, shape: tuple[int, int, int], planar: bool, padding: tuple[int, int]) -> None:
    declared = (TensorProto.FLOAT, (shape[0], 3, *shape[1:])) if planar else (TensorProto.UINT8, (*shape, 3))
    graph.input[0].CopyFrom(helper.make_tensor_value_info(INPUT, *declared, "BGR, from 0 to 255"))
    index, transpose = next(pair for pair in enumerate(graph.node) if pair[1].output[0] == IMAGE)
    if planar:
        transpose.op_type = "Identity"
        del transpose.attribute[:]
    if any(padding):  # with black, as the Detector pads
        transpose.output[0] = "unpadded"
        graph.initializer.append(numpy_helper.from_array(np.array([0] * 6 + [*padding], np.int64), "padding"))
        graph.node.insert(index + 1, helper.make_node("Pad", ["unpadded", "padding"], [IMAGE]))


class _Decoder:
    """Tensors here are (batch, anchors, values), until NMS takes each image on its own."""

    def __init__(self, graph: onnx.GraphProto, contract: Contract, batch: int) -> None:
        self._graph, self._contract, self._batch = graph, contract, batch
        self._op = Nodes(graph)

    def add_outputs(self, grids: list[tuple[int, ...]], size: Size, selection: Selection) -> None:
        levels = [self._level(level, *grid) for level, grid in zip(self._contract.levels, grids, strict=True)]
        tables = {name: self._op("Concat", *(level[name] for level in levels), axis=1) for name in levels[0]}
        levels_and_grids = zip(self._contract.levels, grids, strict=True)
        anchors, images = sum(level.split**2 * rows * columns for level, (rows, columns) in levels_and_grids), []
        for image in range(self._batch):
            own = {name: self._op.slice(table, image, image + 1, 0) for name, table in tables.items()}
            images.append(self._select(own, anchors, size, selection))
        for name in images[0]:
            self._graph.node.append(helper.make_node("Concat", [each[name] for each in images], [name], axis=0))

    def _level(self, level: Level, rows: int, columns: int) -> dict[str, str]:
        op, parts, cell_side = self._op, level.split**2, level.stride * level.split
        cells = op("Transpose", op("Reshape", level.name, ints(self._batch, -1, rows * columns)), perm=[0, 2, 1])
        values = op("Reshape", op.slice(cells, 0, level.anchor_channels), ints(self._batch, -1, level.channels))
        corners = np.indices((rows, columns)).reshape(2, -1)[::-1].T * cell_side
        within = (np.indices((level.split,) * 2).reshape(2, -1)[::-1].T + 0.5) * level.stride
        anchors, step = (corners[:, None] + within).reshape(1, -1, 2), CENTRE_VARIANCE * level.size

        centres = op("Add", op("Mul", op.slice(values, 0, 2), step), anchors)
        growth = op("Mul", op.slice(values, 2, 4), SIZE_VARIANCE)
        if self._contract.box_sides == "linear":
            growth = op("Relu", op("Add", growth, 1.0))
        else:
            growth = op("Exp", op("Min", growth, MAX_LOG_SIZE))
        halves = op("Mul", growth, level.size / 2)
        found = {"boxes": op("Concat", op("Sub", centres, halves), op("Add", centres, halves), axis=2)}

        *others, face = (op.slice(values, channel, channel + 1) for channel in range(4, level.channels))
        if self._contract.scoring == "geometric-mean":
            found["scores"] = op("Sqrt", op("Mul", op("Sigmoid", others[-1]), op("Sigmoid", face)))
        else:
            found["scores"] = op("Sigmoid", op("Sub", face, op("Max", *others) if len(others) > 1 else others[0]))
        if self._contract.landmarks:
            offsets = op.slice(cells, level.anchor_channels, level.anchor_channels + 2 * LANDMARKS)
            points = op("Add", op("Mul", offsets, step), np.tile(corners + cell_side / 2, LANDMARKS)[None])
            found["landmarks"] = op("Reshape", op("Concat", *[points] * parts, axis=2), ints(self._batch, -1, 10))
        return found

    def _select(self, tables: dict[str, str], anchors: int, size: Size, selection: Selection) -> dict[str, str]:
        op, count, margin = self._op, min(anchors, MOST_CANDIDATES), selection.nms_margin
        scores = op("Reshape", tables.pop("scores"), ints(1, anchors))
        passing = op("Where", op("GreaterOrEqual", scores, float(selection.threshold)), scores, 0.0)
        scores, candidates = op.several(2, "TopK", passing, ints(count))
        boxes = op("Reshape", op("Gather", tables["boxes"], candidates, axis=1), ints(count, 4))
        kept = suppress(op, op("Add", boxes, np.array([[0.0, 0, margin, margin]])), scores, count, selection.nms_iou)

        rows = min(selection.max_faces, count)
        scores, order = op.several(2, "TopK", kept, ints(rows))
        chosen = op("Reshape", op("Gather", candidates, order, axis=1), ints(rows))
        used = op("Greater", op("Reshape", scores, ints(1, rows, 1)), 0.0)
        found = {name: op("Where", used, op("Gather", table, chosen, axis=1), 0.0) for name, table in tables.items()}
        found["boxes"] = op("Min", op("Relu", found["boxes"]), np.array([[size * 2]], float))
        found["scores"] = op("Reshape", scores, ints(1, rows, 1))
        shapes = {"boxes": (4,), "scores": (), "landmarks": (LANDMARKS, 2)}
        for name, table in found.items():
            filled = op("Pad", table, ints(0, 0, 0, 0, selection.max_faces - rows, 0))
            found[name] = op("Reshape", filled, ints(1, selection.max_faces, *shapes[name]))
        faces = op("ReduceSum", op.test("Greater", scores, 0.0), ints(1), keepdims=0)
        return found | {"counts": op("Cast", faces, to=TensorProto.INT32)}
