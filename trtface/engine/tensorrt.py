"""TensorRT 8.6, 10, 11 and RTX. This is the one module that knows how they differ."""

import importlib
import json
import re
import signal
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from trtface.engine.gpu import Gpu
from trtface.engine.manifest import KERNEL_INTERFACE, MAINLINE, RTX, Manifest, describe_tensorrt
from trtface.errors import GpuUnavailableError, TrtfaceError, install_hint
from trtface.geometry.passes import Size
from trtface.graph.qdq_styles import TENSORRT, TENSORRT_8, QdqStyle
from trtface.progress import progress

RTX_OLDEST_DEFAULT = "8.0"  # given no compute capability, RTX builds for Ampere and later
_RTX_BEHAVES_AS = (11, 0)
_MISSING = (
    "On a Jetson it comes with JetPack: make the virtual environment with `--system-site-packages`. "
    f"For an RTX card, or to build with no GPU, there is TensorRT for RTX. {install_hint('rtx')}"
)
_TYPE_WORDS = {"int8": r"\bint8\b", "fp16": r"\b(fp16|half)\b", "fp32": r"\b(fp32|float)\b"}


class TensorRtMissingError(GpuUnavailableError):
    """This Python cannot find it at all, as opposed to finding one that is broken or too old."""


class BuildError(GpuUnavailableError):
    """No engine could be built, or none that was built could be shown to find the right faces."""


class LoadedPlan(NamedTuple):
    """A tuple drops its items last first, and each of these must outlive those after it."""

    runtime: Any
    engine: Any
    runtime_config: Any  # only TensorRT for RTX has one


@dataclass(frozen=True)
class Request:
    precision: str
    qdq_style: QdqStyle
    sizes: tuple[Size, Size, Size]  # the least, the one to tune for, and the most
    batch: int
    compute_capability: str | None
    workspace_mb: int | None
    plugin: bytes | None


class TensorRT:
    def __init__(self, *modules: str) -> None:
        """Load the first of these modules that is installed."""
        failures: list[Exception] = []
        for name in dict.fromkeys(modules):
            try:
                self.api: Any = importlib.import_module(name)
                break
            except (ImportError, OSError) as error:
                failures.append(error)
        else:
            reasons = "; ".join(map(str, failures))
            kind = TensorRtMissingError if isinstance(failures[0], ModuleNotFoundError) else GpuUnavailableError
            raise kind(f"TensorRT does not load ({reasons}).", _MISSING) from failures[0]
        self.module = name
        self.version: str = self.api.__version__
        release = tuple(map(int, self.version.split(".")[:2]))
        if name == MAINLINE and release < (8, 6):
            raise GpuUnavailableError(f"TensorRT {self.version} is too old.", "Install 8.6 or later (JetPack 6).")
        self._release = release if name == MAINLINE else _RTX_BEHAVES_AS
        self._logger = _loggers.setdefault(name, _error_collector(self.api))

    def __str__(self) -> str:
        return describe_tensorrt(self.module, self.version)

    @property
    def qdq_styles(self) -> tuple[QdqStyle, ...]:
        """The forms of INT8 graph that it reads, the best first."""
        return (TENSORRT_8,) if self._release < (10,) else (TENSORRT, TENSORRT_8)

    def plugin_major(self) -> int:
        """The major version that the plugin's headers must have."""
        if self.module == RTX:  # its parser would abort the process
            raise TrtfaceError(
                f"{self} has no plugin layers, so it cannot build with the plugin.",
                "Drop --plugin, or build on the GPU itself with mainline TensorRT.",
            )
        return int(self.version.split(".")[0])

    def runs(self, manifest: Manifest, gpu: Gpu) -> bool:
        if self.module == manifest.tensorrt_module == RTX:  # its plans are portable, and it refuses the rest itself
            return True
        return (manifest.built_with, manifest.target) == (str(self), str(gpu))

    def build(self, graph: bytes, request: Request, timings: bytes) -> tuple[bytes, bytes]:
        """The plan, and the timing cache with what this build has learnt."""
        api = self.api
        self._logger.errors.clear()
        builder = api.Builder(self._logger)
        self._register(request.plugin)
        network = builder.create_network(self._network_flags(request))
        parser = api.OnnxParser(network, self._logger)
        if not parser.parse(graph):
            self._logger.errors[:] = [str(parser.get_error(index)) for index in range(parser.num_errors)]
            raise self.failure(
                "read the graph", "Build from the checkpoint, and not from an exported file.", BuildError
            )
        config = self._configure(builder, network.get_input(0), request)
        cache = self._timing_cache(config, timings) if self.module == MAINLINE else None  # RTX times nothing

        with _deferred_interrupt() as interrupted, progress(None, f"building with {self}", "steps") as bar:
            monitor = None if self._release < (10,) else _progress_monitor(api, bar, interrupted)
            if monitor:
                config.progress_monitor = monitor
            plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise self.failure("build the engine", "If memory ran out, lower --workspace-mb or --size.", BuildError)
        return bytes(plan), b"" if cache is None else bytes(cache.serialize())

    def load(self, plan: bytes, plugin: bytes | None, remedy: str, interface: int = KERNEL_INTERFACE) -> LoadedPlan:
        self._logger.errors.clear()
        runtime = self.api.Runtime(self._logger)
        self._register(plugin, interface)
        if (engine := runtime.deserialize_cuda_engine(plan)) is None:
            raise self.failure("load the engine", remedy)
        if self.module == MAINLINE:
            return LoadedPlan(runtime, engine, None)
        config = engine.create_runtime_config()
        config.set_execution_context_allocation_strategy(self.api.ExecutionContextAllocationStrategy.USER_MANAGED)
        # By default a new shape starts on slow kernels, and a graph captured then would keep them for good.
        config.dynamic_shapes_kernel_specialization_strategy = self.api.DynamicShapesKernelSpecializationStrategy.EAGER
        return LoadedPlan(runtime, engine, config)

    def scratch_bytes(self, plan: LoadedPlan) -> int:
        return int(plan.engine.device_memory_size if self._release < (10, 1) else plan.engine.device_memory_size_v2)

    def context(self, plan: LoadedPlan, scratch: int, gpu: Gpu) -> Any | None:
        """An execution context that keeps its activations in the `scratch_bytes` at this address."""
        if self._release >= (10, 1):
            how = plan.runtime_config or self.api.ExecutionContextAllocationStrategy.USER_MANAGED
            if (context := plan.engine.create_execution_context(how)) is not None:
                context.set_device_memory(scratch, self.scratch_bytes(plan))
            return context
        if (context := plan.engine.create_execution_context_without_device_memory()) is None:
            return None
        context.device_memory, stream = scratch, gpu.driver.Stream()
        has_profile = context.set_optimization_profile_async(0, stream.handle)  # only the first has it unasked
        stream.synchronize()
        return context if has_profile else None

    def capturable(self, context: Any, stream: int) -> bool:
        return self.module == MAINLINE or bool(context.is_stream_capturable(stream))

    def layer_precisions(self, plan: bytes, plugin: bytes | None) -> dict[str, int]:
        """How many of the plan's layers take their first input in each precision. Needs a GPU."""
        loaded = self.load(plan, plugin, "Run `trtface doctor`.")
        report = loaded.engine.create_engine_inspector().get_engine_information(self.api.LayerInformationFormat.JSON)
        counts: Counter[str] = Counter()
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # its layout is no promise of TensorRT's
            for layer in json.loads(report)["Layers"]:
                first = (layer.get("Inputs") or [{}])[0]
                kind = first.get("Datatype") or first.get("Format/Datatype") or ""
                counts.update([name for name, words in _TYPE_WORDS.items() if re.search(words, kind, re.I)][:1])
        return dict(counts)

    def _weakly_typed(self, request: Request) -> bool:
        """Whether builder flags choose the types. With FP32 scales, that lets what is not INT8 run in FP16."""
        fp32_scales = request.precision == "int8" and not request.qdq_style.half
        return self._release < ((11,) if fp32_scales else (10,))

    def _network_flags(self, request: Request) -> int:
        flags = self.api.NetworkDefinitionCreationFlag
        if self._release < (10,):
            return 1 << int(flags.EXPLICIT_BATCH)
        return 0 if self._weakly_typed(request) else 1 << int(flags.STRONGLY_TYPED)

    def _configure(self, builder: Any, image: Any, request: Request) -> Any:
        api, config = self.api, builder.create_builder_config()
        config.profiling_verbosity = api.ProfilingVerbosity.DETAILED
        if request.workspace_mb:
            config.set_memory_pool_limit(api.MemoryPoolType.WORKSPACE, request.workspace_mb << 20)
        if self._release < (10,):  # or only one execution context could use the plan
            config.set_preview_feature(api.PreviewFeature.PROFILE_SHARING_0806, True)
        if self.module == RTX:  # or it may allocate while it runs, which a CUDA graph cannot capture
            config.set_flag(api.BuilderFlag.REQUIRE_USER_ALLOCATION)
        if self._weakly_typed(request):
            for flag in {"fp32": (), "fp16": ("FP16",), "int8": ("FP16", "INT8")}[request.precision]:
                config.set_flag(getattr(api.BuilderFlag, flag))
        if request.precision == "fp32" and self.module == MAINLINE:
            config.clear_flag(api.BuilderFlag.TF32)
        if self.module == RTX and request.compute_capability:
            config.num_compute_capabilities = 1
            config.set_compute_capability(self._rtx_target(request.compute_capability), 0)

        batches = (1, request.batch, request.batch)
        shapes = [(batch, height, width, 3) for batch, (width, height) in zip(batches, request.sizes, strict=True)]
        if len(set(shapes)) == 1:
            image.shape = shapes[0]
        else:
            image.shape = tuple(axis[0] if len(set(axis)) == 1 else -1 for axis in zip(*shapes, strict=True))
            profile = builder.create_optimization_profile()
            profile.set_shape(image.name, *shapes)
            config.add_optimization_profile(profile)
        return config

    def _timing_cache(self, config: Any, timings: bytes) -> Any:
        for data in (timings, b""):  # a damaged one is begun again
            if (cache := config.create_timing_cache(data)) is not None and config.set_timing_cache(cache, False):
                return cache
        return None

    def _register(self, plugin: bytes | None, interface: int = KERNEL_INTERFACE) -> None:
        """Once a process for each version of the plugin: TensorRT refuses a second library with the same one."""
        if plugin and (self.module, interface) not in _with_plugin:
            with tempfile.NamedTemporaryFile(suffix=".so") as library:
                library.write(plugin)
                library.flush()
                if self.api.get_plugin_registry().load_library(library.name) is None:
                    raise self.failure("load the plugin", "Build it against the headers of this TensorRT.")
            _with_plugin.add((self.module, interface))

    def failure(self, action: str, remedy: str, kind: type[TrtfaceError] = TrtfaceError) -> TrtfaceError:
        """TensorRT gives its reasons only to the logger."""
        return kind(f"{self} could not {action}: {' '.join(self._logger.errors[-3:])}", remedy)

    def check_target(self, compute_capability: str | None) -> None:
        if self.module == RTX and compute_capability and self._rtx_target(compute_capability) is None:
            raise GpuUnavailableError(
                f"{self} cannot build for compute capability {compute_capability}.",
                "Build on that device, with its own TensorRT (a Jetson's comes with JetPack).",
            )

    def _rtx_target(self, compute_capability: str) -> Any:
        return getattr(self.api.ComputeCapability, f"SM{compute_capability.replace('.', '')}", None)


_with_plugin: set[tuple[str, int]] = set()
_loggers: dict[str, Any] = {}  # TensorRT keeps the first logger that it is given for the life of the process


def _error_collector(api: Any) -> Any:
    class ErrorCollector(api.ILogger):
        def __init__(self) -> None:
            api.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(api.ILogger.Severity.ERROR):
                self.errors.append(message)

    return ErrorCollector()


def _progress_monitor(api: Any, bar: Any, interrupted: threading.Event) -> Any:
    class ProgressMonitor(api.IProgressMonitor):
        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            bar.set_postfix_str(phase_name, refresh=False)

        def step_complete(self, phase_name: str, step: int) -> bool:
            bar.update()
            return not interrupted.is_set()

        def phase_finish(self, phase_name: str) -> None:
            bar.set_postfix_str("", refresh=False)

    return ProgressMonitor()


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """TensorRT swallows what its callbacks raise, so Ctrl-C is noted, and raised once it has stopped."""
    interrupted = threading.Event()
    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {
        stop: signal.signal(stop, lambda *_: interrupted.set()) for stop in stops if callable(signal.getsignal(stop))
    }
    try:
        yield interrupted
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
    if interrupted.is_set():
        raise KeyboardInterrupt
