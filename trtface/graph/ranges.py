"""Measuring activation ranges on real photos."""

from collections.abc import Iterable

import numpy as np
import onnx

from trtface.errors import TrtfaceError
from trtface.graph.precision import ranged_tensors
from trtface.graph.runtimes import OnnxRuntime
from trtface.graph.writer import float_map

# A float's leading bits are its logarithm, so they bin it with no need to know the range first.
_DROPPED_BITS = 18
_EDGES = (np.arange(0x7F800000 >> _DROPPED_BITS, dtype=np.uint32) << _DROPPED_BITS).view(np.float32).astype(float)
_MOST_VALUES = 200_000  # of one tensor and photo


class Activations:
    """The distribution of each tensor's magnitudes over some network inputs."""

    def __init__(self, graph: onnx.ModelProto, canvases: Iterable[np.ndarray], threads: int | None = None) -> None:
        names = ranged_tensors(graph)
        probed = onnx.ModelProto()
        probed.CopyFrom(graph)
        probed.graph.output.extend(float_map(name) for name in names)
        run = OnnxRuntime(probed, names, threads)
        self._counts = {name: np.zeros(len(_EDGES)) for name in names}
        self._peaks = dict.fromkeys(names, 0.0)
        for canvas in canvases:
            for name, tensor in zip(names, run(canvas[None]), strict=True):
                peak = float(max(tensor.max(), -tensor.min()))
                if not np.isfinite(peak):
                    raise TrtfaceError(f"The model's {name} overflows even in FP32.", "Check the checkpoint.")
                self._peaks[name] = max(self._peaks[name], peak)
                step = tensor.size // _MOST_VALUES | 1
                bins = abs(tensor.ravel()[::step]).view(np.uint32) >> _DROPPED_BITS
                self._counts[name] += np.bincount(bins, minlength=len(_EDGES))

    def ranges(self, method: str) -> dict[str, float]:
        return {name: float(f"{self._range(name, method):.6g}") for name in self._counts}

    def _range(self, name: str, method: str) -> float:
        bins = np.flatnonzero(self._counts[name][1:]) + 1  # zero is exact at any range
        if len(bins) == 0:
            return self._peaks[name] or 1.0
        values, counts = _EDGES[bins], self._counts[name][bins]
        if method == "percentile":
            return float(values[np.searchsorted(counts.cumsum(), 0.99999 * counts.sum())])
        if method == "mse":
            limits = self._peaks[name] * np.geomspace(1 / 16, 1, 65)[:, None]
            errors = np.where(values > limits, (values - limits) ** 2, (limits / 127) ** 2 / 12) @ counts
            return float(limits[errors.argmin(), 0])
        return self._peaks[name]
