"""The engines that a Detector builds for itself, kept so that only its first start is slow."""

import fcntl
import logging
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import trtface
from trtface import files
from trtface.engine import kernels
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.engine.tensorrt import TensorRT
from trtface.errors import TrtfaceError
from trtface.graph.model import Model


def cached_engine(
    model: Model, precisions: Sequence[str], tensorrt: TensorRT, gpu: Gpu, batch: int, build: Callable[[], Engine]
) -> Engine:
    """`build` gives an engine in the first of these precisions that works."""
    about = (
        f"{trtface.__version__} {batch} {tensorrt} {gpu} {kernels.sources_sha256()} {files.sha256(model.to_bytes())}"
    )
    # A second choice is kept under the names of both, so that it answers only the same request.
    folders = {
        precision: files.cache_folder() / files.sha256(f"{about} {tried}".encode())[:24]
        for precision, tried in zip(precisions, accumulate(precisions), strict=True)
    }
    if engine := _first_whole(folders.values()):  # a cache that is read-only serves too
        return engine
    try:
        files.cache_folder().mkdir(parents=True, exist_ok=True)
        with folders[precisions[0]].with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # a second process waits for the first one's build
            if engine := _first_whole(folders.values()):
                return engine
            logging.getLogger("trtface").warning(
                f"Building an {precisions[0].upper()} engine, which can take minutes. "
                f"Later starts will find it in {files.cache_folder()}."
            )
            engine = build()
            folder = folders[engine.manifest.precision]
            shutil.rmtree(folder, ignore_errors=True)
            engine.save(folder)
            return replace(engine, folder=folder)
    except OSError as error:
        raise TrtfaceError(
            f"Cannot keep engines in {files.cache_folder()}: {error.strerror}.",
            "Set XDG_CACHE_HOME to a folder that you can write to.",
        ) from error


def _first_whole(folders: Iterable[Path]) -> Engine | None:
    for folder in folders:
        with suppress(TrtfaceError):  # absent or damaged
            return Engine.load(folder)
    return None
