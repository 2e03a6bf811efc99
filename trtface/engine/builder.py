"""From a model to an engine, on whichever TensorRT is installed."""

from contextlib import nullcontext

import trtface
from trtface.constants import DEFAULT_SIZE
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.engine.kernels import compile_kernels
from trtface.engine.manifest import CalibrationSummary, Manifest
from trtface.engine.tensorrt import MAINLINE, RTX, RTX_OLDEST_DEFAULT, TensorRT
from trtface.errors import GpuUnavailableError, TrtfaceError
from trtface.geometry.passes import Size
from trtface.geometry.planner import LARGEST_CANVAS, SMALLEST_CANVAS
from trtface.graph.model import Model


class Builder:
    """Making one proves that the tools are there, so that a lack shows before any slow work."""

    def __init__(self, device: int = 0, compute_capability: str | None = None, workspace_mb: int | None = None) -> None:
        self.device, self._workspace_mb = device, workspace_mb
        try:
            self.gpu: Gpu | None = Gpu(device)
            self.tensorrt = TensorRT(MAINLINE, RTX)
        except GpuUnavailableError as no_gpu:
            try:
                self.gpu, self.tensorrt = None, TensorRT(RTX)
            except GpuUnavailableError as no_rtx:
                raise GpuUnavailableError(f"Nothing here can build an engine.\n- {no_gpu}\n- {no_rtx}") from no_rtx
        if self.gpu and compute_capability not in (None, self.gpu.compute_capability):
            if self.tensorrt.module == MAINLINE:
                raise TrtfaceError(
                    f"The engine is for compute capability {compute_capability}, and this {self.gpu.name} has "
                    f"{self.gpu.compute_capability}. {self.tensorrt} builds only for the GPU that it runs on."
                )
            self.gpu = None
        self._compute_capability = self.gpu.compute_capability if self.gpu else compute_capability
        self.tensorrt.check_target(self._compute_capability)
        self._kernels = compile_kernels(self._compute_capability or RTX_OLDEST_DEFAULT)

    def build(self, model: Model, precision: str, size: Size | None) -> Engine:
        """With no size, the engine takes whatever the planner makes."""
        graph = model.reduced(precision, self.tensorrt.dialect).graph.SerializeToString()
        sizes = (size, size, size) if size else ((SMALLEST_CANVAS,) * 2, DEFAULT_SIZE, (LARGEST_CANVAS,) * 2)
        with self.gpu.current() if self.gpu else nullcontext():
            plan = self.tensorrt.build(graph, precision, sizes, self._compute_capability, self._workspace_mb)
        ranges = model.calibration if precision == "int8" else None
        manifest = Manifest(
            trtface.__version__,
            model.spec,
            precision,
            CalibrationSummary(ranges.photos, ranges.photos_sha256, ranges.method, ranges.float_layers)
            if ranges
            else None,
            size,
            self.tensorrt.module,
            self.tensorrt.version,
            self.gpu.name if self.gpu else None,
            self._compute_capability,
        )
        return Engine(manifest, plan, self._kernels, model.to_bytes())
