"""The steps of `trtface selftest` that are not commands. Each prints what it found, and raises if that is wrong."""

from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from trtface.backends.automatic_engine import automatic_engine
from trtface.backends.choice import Loaded, as_model, load_model
from trtface.backends.cpu import CpuBackend
from trtface.backends.fp32_check import Fp32Check, acceptable
from trtface.constants import DEFAULT_MAX_LOSS, DEFAULT_SIZE
from trtface.engine.builder import Options
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.engine.kernels import has_tensorrt_headers
from trtface.engine.tensorrt import MAINLINE, RTX, TensorRT
from trtface.errors import TrtfaceError
from trtface.geometry.planner import Coverage
from trtface.graph.calibration import Calibration, Comparison
from trtface.latency.timing import read_photos

_PHOTOS_A_SIZE = 4


def cpu_fallback(args: Namespace, ranges: Path | None) -> bool:
    model = as_model(_load(args.model, ranges))
    fp32 = Fp32Check(model, read_photos(args.sources, DEFAULT_SIZE), DEFAULT_SIZE)
    with closing(CpuBackend(model, "auto", fp32.selection, Coverage())) as backend:
        return _judge(f"{backend.precision.upper()} on the CPU", fp32.compare_backend(backend))


def gpu_stack(device: int) -> dict[str, bool]:
    gpu, tensorrt = Gpu(device), TensorRT(MAINLINE, RTX)
    print(f"{tensorrt} on {gpu}")
    return {"plugin": tensorrt.module == MAINLINE and has_tensorrt_headers()}


def frame_sizes(args: Namespace, ranges: Path | None) -> bool:
    """With the user's engine folder, or else the engine that a Detector builds."""
    loaded, gpu = _load(args.model, ranges), Gpu(args.device)
    if isinstance(loaded, Engine):
        engine, tensorrt = loaded, TensorRT(loaded.manifest.tensorrt_module, MAINLINE, RTX)
    else:
        tensorrt = TensorRT(MAINLINE, RTX)
        engine = automatic_engine(loaded, "auto", tensorrt, gpu, Options(args.device))
    manifest = engine.manifest
    for size in [manifest.size] if manifest.size else args.sizes:
        photos = read_photos(args.sources, size)[:_PHOTOS_A_SIZE]
        fp32 = Fp32Check(engine.model(), photos, manifest.size, manifest.plugin)
        with fp32.on_gpu(engine, tensorrt, gpu) as backend, ThreadPoolExecutor(backend.lanes) as pool:
            backend.expect(size)
            for comparison in set(pool.map(fp32.compare_backend, [backend] * backend.lanes)):
                _judge("{} at {}x{}".format(manifest.precision.upper(), *size), comparison)
            if not backend.uses_graphs:
                raise TrtfaceError("The faces are right, but a CUDA graph could not be captured.", "Report this.")
    return True


def _load(source: str, ranges: Path | None) -> Loaded:
    loaded = load_model(source)
    return as_model(loaded).calibrated(Calibration.load(ranges)) if ranges else loaded


def _judge(subject: str, comparison: Comparison) -> bool:
    if not acceptable(comparison, DEFAULT_MAX_LOSS):
        raise TrtfaceError(f"{subject} loses too much against FP32: {comparison}.", "Report this.")
    print(f"{subject} against FP32: {comparison}")
    return True
