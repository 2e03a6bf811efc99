"""One GPU, through pycuda."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager

from trtface.errors import GpuUnavailableError, TrtfaceError, install_hint

_NEEDS_A_DRIVER = "Run on a machine with an NVIDIA GPU and its driver; in a container, pass the GPU in."


class Gpu:
    def __init__(self, index: int = 0) -> None:
        try:
            self.driver = importlib.import_module("pycuda.driver")
        except ModuleNotFoundError as error:
            raise GpuUnavailableError(
                f"pycuda is not installed. It needs an NVIDIA GPU and the CUDA toolkit. {install_hint('gpu')}"
            ) from error
        except ImportError as error:
            raise GpuUnavailableError(f"The NVIDIA driver does not load ({error}). {_NEEDS_A_DRIVER}") from error
        try:
            self.driver.init()
            count = self.driver.Device.count()
        except self.driver.Error as error:
            raise GpuUnavailableError(f"CUDA finds no GPU ({error}). {_NEEDS_A_DRIVER}") from error
        if index >= count:
            raise TrtfaceError(f"There is no GPU {index}: this machine has {count}, numbered from 0.")
        device = self.driver.Device(index)
        self.name: str = device.name()
        self.compute_capability = "{}.{}".format(*device.compute_capability())
        # The primary context is the one that TensorRT and torch use.
        self._context = device.retain_primary_context()

    @contextmanager
    def current(self) -> Iterator[None]:
        """Wraps every CUDA call. pycuda aborts at exit if a context is left pushed."""
        self._context.push()
        try:
            yield
        except self.driver.Error as error:
            raise TrtfaceError(
                f"CUDA failed on {self.name}: {error}. Free GPU memory, or use the CPU backend."
            ) from error
        finally:
            self.driver.Context.pop()
