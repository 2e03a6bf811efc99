"""One GPU, through pycuda."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager

from trtface.errors import GpuUnavailableError, TrtfaceError, install_hint

_NEEDS_A_DRIVER = "Run on a machine with an NVIDIA GPU and its driver; in a container, pass the GPU in."
_NO_FAST_INT8 = ("5.0", "5.2", "5.3", "6.0", "6.2")  # the first Jetson Nano is 5.3, and the TX2 6.2


class Gpu:
    _started_in: int | None = None  # the process that initialised CUDA

    def __init__(self, index: int = 0) -> None:
        self._refuse_after_fork()
        try:
            self.driver = importlib.import_module("pycuda.driver")
        except ModuleNotFoundError as error:
            raise GpuUnavailableError(
                "pycuda is not installed. It needs an NVIDIA GPU and the CUDA toolkit.", install_hint("gpu")
            ) from error
        except ImportError as error:
            raise GpuUnavailableError(f"The NVIDIA driver does not load ({error}).", _NEEDS_A_DRIVER) from error
        try:
            self.driver.init()
            count = self.driver.Device.count()
        except self.driver.Error as error:
            raise GpuUnavailableError(f"CUDA finds no GPU ({error}).", _NEEDS_A_DRIVER) from error
        Gpu._started_in = os.getpid()
        if index >= count:
            raise TrtfaceError(
                f"There is no GPU {index}: this machine has {count}, numbered from 0.", "Choose another --device."
            )
        device, attribute = self.driver.Device(index), self.driver.device_attribute
        self.index = index
        self.name: str = device.name()
        self.compute_capability = "{}.{}".format(*device.compute_capability())
        self.multiprocessors: int = device.get_attribute(attribute.MULTIPROCESSOR_COUNT)  # tells one Orin from another
        self.integrated = bool(device.get_attribute(attribute.INTEGRATED))
        self.memory: int = device.total_memory()
        try:
            # The primary context is the one that TensorRT and torch use.
            self._context = device.retain_primary_context()
        except self.driver.Error as error:
            raise GpuUnavailableError(f"CUDA cannot start on {self.name} ({error}).", "Free GPU memory.") from error

    def __str__(self) -> str:
        return describe_gpu(self.name, self.compute_capability, self.multiprocessors)

    @property
    def fast_int8(self) -> bool:
        return self.compute_capability not in _NO_FAST_INT8

    @property
    def inherited(self) -> bool:
        """Whether this process is a fork of the one that started CUDA."""
        return Gpu._started_in not in (None, os.getpid())

    @contextmanager
    def current(self) -> Iterator[None]:
        """Wraps every CUDA call. pycuda aborts at exit if a context is left pushed."""
        self._refuse_after_fork()
        self._context.push()
        try:
            yield
        except self.driver.Error as error:
            raise TrtfaceError(
                f"CUDA failed on {self.name}: {error}.", "Free GPU memory, or use the CPU backend."
            ) from error
        finally:
            self.driver.Context.pop()

    def _refuse_after_fork(self) -> None:
        if self.inherited:
            raise TrtfaceError(
                "CUDA does not survive a fork, and this process was forked after it started.",
                'Start workers with multiprocessing.get_context("spawn"), or make no GPU Detector before forking.',
            )


def describe_gpu(name: str, compute_capability: str | None, multiprocessors: int | None) -> str:
    return f"{name} (compute capability {compute_capability}, {multiprocessors} multiprocessors)"
