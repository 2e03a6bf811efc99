"""The engines that a Detector builds for itself, kept so that only its first start is slow."""

import fcntl
import logging
import shutil
from contextlib import suppress
from dataclasses import replace

import trtface
from trtface import files
from trtface.engine import kernels
from trtface.engine.builder import Builder, Options
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.engine.tensorrt import TensorRT
from trtface.errors import TrtfaceError
from trtface.graph.model import Model


def cached_engine(model: Model, precision: str, tensorrt: TensorRT, gpu: Gpu, options: Options) -> Engine:
    about = f"{trtface.__version__} {precision} {options.batch} {tensorrt} {gpu} {kernels.sources_sha256()}"
    folder = files.cache_folder() / files.sha256(about.encode() + model.to_bytes())[:24]
    with suppress(TrtfaceError):  # absent or damaged. A cache that is read-only serves too
        return Engine.load(folder)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # a second process waits for the first one's build
            with suppress(TrtfaceError):
                return Engine.load(folder)
            logging.getLogger("trtface").warning(f"Building a {precision.upper()} engine, once, into {folder}")
            engine = Builder(options).build(model, precision, size=None)
            shutil.rmtree(folder, ignore_errors=True)
            engine.save(folder)
            return replace(engine, folder=folder)
    except OSError as error:
        raise TrtfaceError(
            f"Cannot keep engines in {folder.parent}: {error.strerror}.", "Set XDG_CACHE_HOME."
        ) from error
