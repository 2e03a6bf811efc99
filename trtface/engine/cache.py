"""The engines that a Detector builds for itself, kept so that only its first start is slow."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

import trtface
from trtface import files
from trtface.engine import kernels
from trtface.engine.builder import Builder
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.engine.tensorrt import TensorRT
from trtface.errors import TrtfaceError
from trtface.graph.model import Model


def cached_engine(model: Model, precision: str, tensorrt: TensorRT, gpu: Gpu, device: int) -> Engine:
    about = f"{trtface.__version__} {precision} {tensorrt} {gpu.name} {gpu.compute_capability}"
    key = files.sha256(about.encode() + kernels.SOURCE.read_bytes() + model.to_bytes())[:24]
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "trtface")
    try:
        root.mkdir(parents=True, exist_ok=True)
        with (root / f"{key}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # a second process waits for the first one's build
            with suppress(TrtfaceError):  # absent or damaged
                return Engine.load(root / key)
            engine = Builder(device).build(model, precision, size=None)
            engine.save(root / key)
            return engine
    except OSError as error:
        raise TrtfaceError(f"Cannot keep engines in {root}: {error.strerror}. Set XDG_CACHE_HOME.") from error
