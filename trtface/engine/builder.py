"""From a model to an engine, on whichever TensorRT is installed."""

import logging
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import trtface
from trtface import files
from trtface.constants import DEFAULT_SIZE
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.engine.kernels import compile_kernels, compile_plugin
from trtface.engine.manifest import CalibrationSummary, Layers, Manifest
from trtface.engine.tensorrt import MAINLINE, RTX, RTX_OLDEST_DEFAULT, BuildError, Request, TensorRT
from trtface.errors import GpuUnavailableError, TrtfaceError
from trtface.geometry.passes import Size
from trtface.geometry.planner import LARGEST_CANVAS, SMALLEST_CANVAS
from trtface.geometry.postprocess import Selection
from trtface.graph.model import Model
from trtface.graph.plugin import with_plugin
from trtface.graph.precision import count_precisions
from trtface.graph.qdq_styles import QdqStyle

_MOST_WORKSPACE_MB = 4096


@dataclass(frozen=True)
class Options:
    device: int = 0
    batch: int = 1
    compute_capability: str | None = None
    workspace_mb: int | None = None
    plugin: Selection | None = None


class Builder:
    """Making one proves that the tools are there, so that a lack shows before any slow work."""

    def __init__(self, options: Options) -> None:
        self.options, wanted = options, options.compute_capability
        try:
            self.gpu: Gpu | None = Gpu(options.device)
            self.tensorrt = TensorRT(MAINLINE, RTX)
        except GpuUnavailableError as no_gpu:
            try:
                self.gpu, self.tensorrt = None, TensorRT(RTX)
            except GpuUnavailableError as no_rtx:
                raise GpuUnavailableError(f"Nothing here can build an engine.\n- {no_gpu}\n- {no_rtx}") from no_rtx
        if self.gpu and wanted not in (None, self.gpu.compute_capability):
            if self.tensorrt.module == MAINLINE:
                raise TrtfaceError(
                    f"The engine is for compute capability {wanted}, and this {self.gpu.name} has "
                    f"{self.gpu.compute_capability}. {self.tensorrt} builds only for the GPU that it runs on.",
                    "Build on the GPU that is to run the engine.",
                )
            self.gpu = None
        self._compute_capability = self.gpu.compute_capability if self.gpu else wanted
        self.tensorrt.check_target(self._compute_capability)
        oldest = self._compute_capability or RTX_OLDEST_DEFAULT
        self._kernels = compile_kernels(oldest)
        self._plugin = compile_plugin(oldest, self.tensorrt.plugin_major()) if options.plugin else None

    def check_precision(self, precision: str) -> None:
        if precision == "int8" and self.gpu and not self.gpu.fast_int8:
            raise TrtfaceError(
                f"{self.gpu} has no fast INT8 instructions, so an INT8 engine would be no faster.",
                "Use --precision fp16.",
            )

    def build(
        self, model: Model, precision: str, size: Size | None, prove: Callable[[Engine], Engine] = lambda engine: engine
    ) -> Engine:
        """With no size, the engine takes whatever the planner makes.

        If one form of the INT8 graph does not build, or `prove` rejects its engine, the next form is tried.
        """
        self.check_precision(precision)
        has_forms = precision == "int8" and model.precision == "fp32"
        *earlier, last = self.tensorrt.qdq_styles[: None if has_forms else 1]
        for qdq_style in earlier:
            try:
                return prove(self._build(model, precision, qdq_style, size))
            except BuildError as error:
                logging.getLogger("trtface").warning(f"{error.cause}\nTrying the other INT8 form, {last.scales}.")
        return prove(self._build(model, precision, last, size))

    def _build(self, model: Model, precision: str, qdq_style: QdqStyle, size: Size | None) -> Engine:
        options, gpu = self.options, self.gpu
        graph = model.reduced(precision, qdq_style).graph
        layers = Layers("graph", count_precisions(graph))
        if options.plugin:
            graph = with_plugin(graph, model.spec, options.plugin)
        sizes = (size, size, size) if size else ((SMALLEST_CANVAS,) * 2, DEFAULT_SIZE, (LARGEST_CANVAS,) * 2)
        request = Request(
            precision, qdq_style, sizes, options.batch, self._compute_capability, self._workspace_mb(), self._plugin
        )
        timings = files.cache_folder() / f"{files.sha256(f'{self.tensorrt} {gpu}'.encode())[:24]}.timings"
        known = b""
        with suppress(TrtfaceError):
            known = files.read_bytes(timings)
        with gpu.current() if gpu else nullcontext():
            plan, learnt = self.tensorrt.build(graph.SerializeToString(), request, known)
            if gpu and (built := self.tensorrt.layer_precisions(plan, self._plugin)):
                layers = Layers("plan", built)
        if learnt:
            with suppress(TrtfaceError):  # it only saves time
                files.write_bytes(timings, learnt)

        ranges = model.calibration if precision == "int8" else None
        manifest = Manifest(
            trtface_version=trtface.__version__,
            model=model.spec,
            precision=precision,
            layers=layers,
            calibration=CalibrationSummary(ranges.photos, ranges.photos_sha256, ranges.method, ranges.float_layers)
            if ranges
            else None,
            size=size,
            batch=options.batch,
            plugin=options.plugin,
            tensorrt_module=self.tensorrt.module,
            tensorrt_version=self.tensorrt.version,
            gpu=gpu.name if gpu else None,
            compute_capability=self._compute_capability,
            multiprocessors=gpu.multiprocessors if gpu else None,
            int8_form=qdq_style.scales if precision == "int8" else None,
        )
        return Engine(manifest, plan, self._kernels, model.to_bytes(), self._plugin)

    def _workspace_mb(self) -> int | None:
        """TensorRT would take all memory, and on a Jetson that is the CPU's too, so the build would be killed."""
        if self.options.workspace_mb or not self.gpu:
            return self.options.workspace_mb
        return min(self.gpu.memory // (16 if self.gpu.integrated else 4) >> 20, _MOST_WORKSPACE_MB)
