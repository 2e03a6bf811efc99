"""TensorRT 8.6, 10, 11 and RTX. This is the one module that knows how they differ."""

import importlib
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trtface.errors import GpuUnavailableError, TrtfaceError, install_hint
from trtface.geometry.passes import Size
from trtface.graph.dialects import TENSORRT, TENSORRT_8, Dialect
from trtface.progress import progress

MAINLINE, RTX = "tensorrt", "tensorrt_rtx"
RTX_OLDEST_DEFAULT = "8.0"  # given no compute capability, RTX builds for Ampere and later
_MISSING = (
    "On a Jetson it comes with JetPack: make the virtual environment with `--system-site-packages`. "
    f"For an RTX card, or to build with no GPU, there is TensorRT for RTX. {install_hint('rtx')}"
)


class TensorRT:
    def __init__(self, *modules: str) -> None:
        """Load the first of these modules that is installed."""
        failures = []
        for name in dict.fromkeys(modules):
            try:
                self.api: Any = importlib.import_module(name)
                break
            except (ImportError, OSError) as error:
                failures.append(str(error))
        else:
            raise GpuUnavailableError(f"TensorRT does not load ({'; '.join(failures)}). {_MISSING}")
        self.module = name
        self.version: str = self.api.__version__
        release = tuple(map(int, self.version.split(".")[:2]))
        if name == MAINLINE and release < (8, 6):
            raise GpuUnavailableError(f"TensorRT {self.version} is too old. Install 8.6 or later (JetPack 6).")
        self._weakly_typed = name == MAINLINE and release < (10, 0)
        self._logger = _loggers.setdefault(name, _error_collector(self.api))

    def __str__(self) -> str:
        return describe(self.module, self.version)

    @property
    def dialect(self) -> Dialect:
        return TENSORRT_8 if self._weakly_typed else TENSORRT

    def build(
        self,
        graph: bytes,
        precision: str,
        sizes: tuple[Size, Size, Size],
        compute_capability: str | None,
        workspace_mb: int | None,
    ) -> bytes:
        """A plan for one image whose size is between the first and last of `sizes`, tuned for the middle one."""
        api, flags = self.api, self.api.NetworkDefinitionCreationFlag
        self._logger.errors.clear()
        builder = api.Builder(self._logger)
        network = builder.create_network(1 << int(flags.EXPLICIT_BATCH if self._weakly_typed else flags.STRONGLY_TYPED))
        parser = api.OnnxParser(network, self._logger)
        if not parser.parse(graph):
            self._logger.errors[:] = [str(parser.get_error(index)) for index in range(parser.num_errors)]
            raise self.failure("read the graph", "Build from the checkpoint, and not from an exported file.")

        config = builder.create_builder_config()
        config.profiling_verbosity = api.ProfilingVerbosity.DETAILED
        if workspace_mb:
            config.set_memory_pool_limit(api.MemoryPoolType.WORKSPACE, workspace_mb << 20)
        if self._weakly_typed:
            for flag in {"fp32": (), "fp16": ("FP16",), "int8": ("FP16", "INT8")}[precision]:
                config.set_flag(getattr(api.BuilderFlag, flag))
        if precision == "fp32" and self.module == MAINLINE:
            config.clear_flag(api.BuilderFlag.TF32)
        if self.module == RTX and compute_capability:
            config.num_compute_capabilities = 1
            config.set_compute_capability(self._rtx_target(compute_capability), 0)

        image = network.get_input(0)
        shapes = [(1, height, width, 3) for width, height in sizes]
        if len(set(shapes)) == 1:
            image.shape = shapes[0]
        else:
            profile = builder.create_optimization_profile()
            profile.set_shape(image.name, *shapes)
            config.add_optimization_profile(profile)

        with _deferred_interrupt() as interrupted, progress(None, f"building with {self}", "steps") as bar:
            monitor = None if self._weakly_typed else _progress_monitor(api, bar, interrupted)
            if monitor:
                config.progress_monitor = monitor
            plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise self.failure("build the engine", "If memory ran out, lower --workspace-mb or --size.")
        return bytes(plan)

    def load(self, plan: bytes) -> tuple[Any, Any, Any]:
        """The runtime, the engine and its execution context. Each must outlive the next."""
        self._logger.errors.clear()
        runtime = self.api.Runtime(self._logger)
        engine = runtime.deserialize_cuda_engine(plan)
        context = None if engine is None else engine.create_execution_context()
        if context is None:
            raise self.failure("load the engine", "Build it again on this device, with `trtface build-engine`.")
        return runtime, engine, context

    def failure(self, action: str, remedy: str) -> TrtfaceError:
        """TensorRT gives its reasons only to the logger."""
        return TrtfaceError(f"{self} could not {action}: {' '.join(self._logger.errors[-3:])}\n{remedy}")

    def check_target(self, compute_capability: str | None) -> None:
        if self.module == RTX and compute_capability and self._rtx_target(compute_capability) is None:
            raise GpuUnavailableError(
                f"{self} cannot build for compute capability {compute_capability}. "
                "Build on that device, with its own TensorRT (a Jetson's comes with JetPack)."
            )

    def _rtx_target(self, compute_capability: str) -> Any:
        return getattr(self.api.ComputeCapability, f"SM{compute_capability.replace('.', '')}", None)


def describe(module: str, version: str) -> str:
    return f"TensorRT {'for RTX ' if module == RTX else ''}{version}"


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
