"""Which convolutions suffer most from INT8."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx

from trtface.graph.model import Model
from trtface.graph.precision import convolutions, to_int8
from trtface.graph.qdq_styles import TENSORRT_8
from trtface.graph.runtimes import LiteralRuntime
from trtface.progress import progress


def most_sensitive_first(model: Model, canvases: Sequence[np.ndarray]) -> list[str]:
    """Put each layer alone in INT8, and rank by how far the outputs move."""
    calibration, layers = model.calibration, convolutions(model.graph)
    assert calibration

    def outputs(graph: onnx.ModelProto) -> list[np.ndarray]:
        run = LiteralRuntime(graph, [level.name for level in model.spec.levels], None)
        return [output for canvas in canvases for output in run(canvas[None])]

    exact, damage = outputs(model.graph), {}
    for layer in progress(layers, "finding the sensitive layers", "layers"):
        alone = replace(calibration, float_layers=tuple(other for other in layers if other != layer))
        moved = outputs(to_int8(model.graph, alone, TENSORRT_8))
        damage[layer] = sum(float(np.square(a - b).mean()) for a, b in zip(exact, moved, strict=True))
    return sorted(layers, key=lambda layer: -damage[layer])
