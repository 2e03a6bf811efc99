"""Opening a model, and choosing where it runs. Imports are late, so that each path loads only its own stack."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from trtface import files
from trtface.backends.base import Backend
from trtface.backends.dense import DenseBackend
from trtface.constants import BUNDLED_MODEL, ORACLES
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.errors import GpuUnavailableError, TrtfaceError
from trtface.geometry.passes import Size
from trtface.geometry.planner import Coverage
from trtface.geometry.postprocess import Selection

if TYPE_CHECKING:
    from trtface.backends.cpu import CpuBackend
    from trtface.graph.model import Model

Loaded: TypeAlias = "Model | Engine"


@dataclass(frozen=True)
class Wishes:
    """The Detector's keywords that a backend needs."""

    precision: str
    selection: Selection
    coverage: Coverage
    threads: int | None
    device: int
    batch: int
    budget_ms: float | None
    oracle: str
    search_model: files.PathLike | None


def load_model(source: files.PathLike) -> Loaded:
    if source != BUNDLED_MODEL and Path(source).is_dir():
        return Engine.load(Path(source))
    from trtface.graph.model import Model

    return Model.load(source)


def model_files(*sources: object) -> list[Path]:
    """The files behind those of a model, a calibration and a search model that are paths."""
    paths = [Path(each) for each in sources if isinstance(each, str | os.PathLike)]
    return [file for path in paths for file in (path.iterdir() if path.is_dir() else [path])]


def as_model(loaded: Loaded) -> "Model":
    return loaded.model() if isinstance(loaded, Engine) else loaded


def open_backend(loaded: Loaded, backend: str, wishes: Wishes) -> Backend:
    searching = wishes.oracle != ORACLES[0] or wishes.search_model
    if backend in ("cpu", "tensorrt") and (wishes.budget_ms or searching):
        raise TrtfaceError(
            f"The {backend} backend always makes a whole pass, so it takes no budget_ms, oracle or search_model. "
            "Use the backend `active` or `auto`."
        )
    if backend == "cpu":
        return _on_cpu(loaded, wishes)
    if backend == "active" or searching:
        return _active(loaded, wishes)
    try:
        chosen, reason = _on_gpu(loaded, wishes), "a GPU and TensorRT are there."
    except GpuUnavailableError as lack:
        if backend == "tensorrt":
            raise GpuUnavailableError(f"The tensorrt backend cannot run here. {lack}") from lack
        chosen, reason = _on_cpu(loaded, wishes), str(lack)
    if backend == "auto":
        _say_once(f"Using the {chosen.name} backend in {chosen.precision.upper()}: {reason}")
    if wishes.budget_ms:
        from trtface.backends.budgeted import Budgeted

        return Budgeted(chosen, _active(loaded, wishes), wishes.budget_ms, _say_once)
    return chosen


def _on_cpu(loaded: Loaded, wishes: Wishes, shapes: Sequence[Size] = ()) -> "CpuBackend":
    from trtface.backends.cpu import CpuBackend

    model, precision, size = as_model(loaded), wishes.precision, None
    if isinstance(loaded, Engine):
        size = None if shapes else loaded.manifest.size
        if precision == "auto" and loaded.manifest.precision != "int8":
            precision = model.precision
    return CpuBackend(
        model, precision, wishes.selection, wishes.coverage, size, 1 if shapes else wishes.threads, shapes
    )


def _active(loaded: Loaded, wishes: Wishes) -> Backend:
    from trtface.backends.active.backend import ActiveBackend

    return ActiveBackend(partial(_on_cpu, loaded, wishes), wishes)


def _on_gpu(loaded: Loaded, wishes: Wishes) -> DenseBackend:
    gpu = Gpu(wishes.device)
    from trtface.backends.gpu.tensorrt import tensorrt_backend
    from trtface.engine.tensorrt import MAINLINE, RTX, TensorRT

    if isinstance(loaded, Engine):
        engine, manifest = loaded, loaded.manifest
        if wishes.precision not in ("auto", manifest.precision):
            raise TrtfaceError(
                f"The engine is {manifest.precision}, not {wishes.precision}. Drop the precision, or build another."
            )
        if wishes.batch > manifest.batch:
            raise TrtfaceError(f"The engine's batch is {manifest.batch}. Build it with `--batch {wishes.batch}`.")
        tensorrt = TensorRT(manifest.tensorrt_module, MAINLINE, RTX)
    else:
        from trtface.engine.builder import Options
        from trtface.engine.cache import cached_engine

        tensorrt, precision = TensorRT(MAINLINE, RTX), loaded.gpu_precision(wishes.precision, gpu.fast_int8)
        engine = cached_engine(loaded, precision, tensorrt, gpu, Options(wishes.device, wishes.batch))
    return tensorrt_backend(engine, tensorrt, gpu, wishes.selection, wishes.coverage)


@cache
def _say_once(message: str) -> None:
    logging.getLogger("trtface").warning(message)
