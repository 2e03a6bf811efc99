"""Opening a model, and choosing where it runs. Imports are late, so that each path loads only its own stack."""

import logging
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from trtface import files
from trtface.backends.base import Backend
from trtface.constants import BUNDLED_MODEL
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.errors import GpuUnavailableError, TrtfaceError
from trtface.geometry.postprocess import Selection

if TYPE_CHECKING:
    from trtface.graph.model import Model

Loaded: TypeAlias = "Model | Engine"


def load_model(source: files.PathLike) -> Loaded:
    if source != BUNDLED_MODEL and Path(source).is_dir():
        return Engine.load(Path(source))
    from trtface.graph.model import Model

    return Model.load(source)


def as_model(loaded: Loaded) -> "Model":
    return loaded.model() if isinstance(loaded, Engine) else loaded


def open_backend(
    loaded: Loaded, backend: str, precision: str, selection: Selection, threads: int | None, device: int
) -> Backend:
    if backend == "cpu":
        return _on_cpu(loaded, precision, selection, threads)
    try:
        chosen, reason = _on_gpu(loaded, precision, selection, device), "a GPU and TensorRT are there."
    except GpuUnavailableError as lack:
        if backend == "tensorrt":
            raise GpuUnavailableError(f"The tensorrt backend cannot run here. {lack}") from lack
        chosen, reason = _on_cpu(loaded, precision, selection, threads), str(lack)
    if backend == "auto":
        _say_once(f"Using the {chosen.name} backend in {chosen.precision.upper()}: {reason}")
    return chosen


def _on_cpu(loaded: Loaded, precision: str, selection: Selection, threads: int | None) -> Backend:
    from trtface.backends.cpu import CpuBackend

    if not isinstance(loaded, Engine):
        return CpuBackend(loaded, precision, selection, None, threads)
    model = loaded.model()
    if precision == "auto" and loaded.manifest.precision != "int8":
        precision = model.precision
    return CpuBackend(model, precision, selection, loaded.manifest.size, threads)


def _on_gpu(loaded: Loaded, precision: str, selection: Selection, device: int) -> Backend:
    gpu = Gpu(device)
    from trtface.backends.tensorrt import tensorrt_backend
    from trtface.engine.tensorrt import MAINLINE, RTX, TensorRT

    if not isinstance(loaded, Engine):
        from trtface.engine.cache import cached_engine

        tensorrt = TensorRT(MAINLINE, RTX)
        engine = cached_engine(loaded, loaded.gpu_precision(precision), tensorrt, gpu, device)
        return tensorrt_backend(engine, tensorrt, gpu, selection)
    if precision not in ("auto", loaded.manifest.precision):
        raise TrtfaceError(
            f"The engine is {loaded.manifest.precision}, not {precision}. Leave the precision out, or build another."
        )
    return tensorrt_backend(loaded, TensorRT(loaded.manifest.tensorrt_module, MAINLINE, RTX), gpu, selection)


@cache
def _say_once(message: str) -> None:
    logging.getLogger("trtface").warning(message)
