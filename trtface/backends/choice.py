"""Opening a model, and choosing where it runs. Imports are late, so that each path loads only its own stack."""

import logging
import os
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from trtface import files
from trtface.backends.base import Backend, BackendOptions
from trtface.backends.dense import DenseBackend
from trtface.constants import BUNDLED_MODEL
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.errors import GpuUnavailableError, TrtfaceError

if TYPE_CHECKING:
    from trtface.backends.cpu import CpuBackend
    from trtface.graph.model import Model

Loaded: TypeAlias = "Model | Engine"

_ASKED_FOR = "it was asked for."


def load_model(source: "files.PathLike | Loaded") -> Loaded:
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "spec"):
            raise TrtfaceError(f"model cannot be a {type(source).__name__}.", f"Give {BUNDLED_MODEL!r} or a path.")
        return source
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


def runs_cascade(oracle: str, search_model: files.PathLike | None) -> bool:
    """A search model says by itself which oracle it was fitted for."""
    if not search_model:
        return oracle == "cascade"
    from trtface.backends.active.answers import is_for_network

    if (network := is_for_network(search_model)) and oracle == "cascade":
        raise TrtfaceError(
            f"{search_model} was fitted for a network, and not for the cascade.",
            "Leave out the oracle, or run `trtface fit-search` without --model.",
        )
    return not network


def open_backend(loaded: Loaded, backend: str, options: BackendOptions) -> tuple[Backend, str]:
    """With the reason for the choice."""
    if backend in ("cpu", "tensorrt") and (options.budget_ms or options.cascade or options.search_model):
        raise TrtfaceError(
            f"The {backend} backend examines the whole frame, so budget_ms, oracle and search_model do not apply.",
            "Use the backend `active` or `auto`.",
        )
    if backend == "cpu":
        return _on_cpu(loaded, options), _ASKED_FOR
    if backend == "active" or options.cascade or (options.search_model and not options.budget_ms):
        return _active(loaded, options), _ASKED_FOR
    try:
        chosen, reason = _on_gpu(loaded, options), "a GPU and TensorRT are available."
    except GpuUnavailableError as lack:
        if backend == "tensorrt":
            raise GpuUnavailableError(f"The tensorrt backend cannot run here. {lack.cause}", lack.remedy) from lack
        chosen, reason = _on_cpu(loaded, options), str(lack)
    if backend == "auto":
        _say_once(f"Using the {chosen.name} backend in {chosen.precision.upper()}: {reason}")
    if options.budget_ms:
        from trtface.backends.budgeted import Budgeted

        reason += f" The active backend takes over where a whole pass does not fit in {options.budget_ms:g} ms."
        return Budgeted(chosen, _active(loaded, options), options.budget_ms, _say_once), reason
    return chosen, reason if backend == "auto" else _ASKED_FOR


def _on_cpu(loaded: Loaded, options: BackendOptions, searching: bool = False) -> "CpuBackend":
    from trtface.backends.cpu import CpuBackend

    model, precision, size = as_model(loaded), options.precision, None
    if isinstance(loaded, Engine):
        size = None if searching else loaded.manifest.size
        if precision == "auto" and loaded.manifest.precision != "int8":
            precision = model.precision
    return CpuBackend(model, precision, options.selection, options.coverage, size, 1 if searching else options.threads)


def _active(loaded: Loaded, options: BackendOptions) -> Backend:
    from trtface.backends.active.backend import ActiveBackend

    return ActiveBackend(partial(_on_cpu, loaded, options, searching=True), options)


def _on_gpu(loaded: Loaded, options: BackendOptions) -> DenseBackend:
    gpu = Gpu(options.device)
    from trtface.backends.gpu.tensorrt import tensorrt_backend
    from trtface.engine.tensorrt import MAINLINE, RTX, TensorRT

    if isinstance(loaded, Engine):
        engine, manifest = loaded, loaded.manifest
        if options.precision not in ("auto", manifest.precision):
            raise TrtfaceError(
                f"The engine is {manifest.precision}, not {options.precision}.", "Drop the precision, or build another."
            )
        if options.batch > manifest.batch:
            raise TrtfaceError(
                f"The engine takes at most {manifest.batch} frames at once.",
                f"Build it with `--batch {options.batch}`.",
            )
        tensorrt = TensorRT(manifest.tensorrt_module, MAINLINE, RTX)
    else:
        from trtface.backends.automatic_engine import automatic_engine
        from trtface.engine.builder import Options

        tensorrt = TensorRT(MAINLINE, RTX)
        engine = automatic_engine(loaded, options.precision, tensorrt, gpu, Options(options.device, options.batch))
    return tensorrt_backend(engine, tensorrt, gpu, options.selection, options.coverage)


@cache
def _say_once(message: str) -> None:
    logging.getLogger("trtface").warning(message)
