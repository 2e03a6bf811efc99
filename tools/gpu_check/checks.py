"""The checks that need a GPU."""

import importlib.util
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from tools.gpu_check.cases import CASES
from trtface import images
from trtface.backends.base import Backend
from trtface.backends.cpu import CpuBackend
from trtface.backends.gpu import GpuBackend
from trtface.backends.tensorrt import tensorrt_backend
from trtface.constants import BUNDLED_MODEL, BUNDLED_PHOTO, BUNDLED_WEIGHTS, DEFAULT_MAX_LOSS, PRECISIONS
from trtface.deploy.reference import acceptable
from trtface.detections import Detections
from trtface.engine.builder import Builder
from trtface.engine.gpu import Gpu
from trtface.engine.kernels import compile_kernels, find_nvcc
from trtface.engine.tensorrt import MAINLINE, RTX, TensorRT
from trtface.errors import GpuUnavailableError
from trtface.geometry.passes import Pass, resize, size_of
from trtface.geometry.planner import Canvases
from trtface.geometry.postprocess import Selection
from trtface.graph.model import Model
from trtface.measure.compare import Tally, difference, search_threshold
from trtface.networks.checkpoint import Checkpoint


class GpuCheck:
    def __init__(self, repeats: int, torch_device: str = "cuda") -> None:
        self.gpu = Gpu()
        self.failed: list[str] = []
        self.not_checked: list[str] = []
        self._kernels = compile_kernels(self.gpu.compute_capability)
        self._repeats, self._torch_device = repeats, torch_device

    def kernels(self) -> None:
        for name, make in CASES.items():
            with self.gpu.current():
                self._attempt(f"kernel equals twin: {name}", partial(make().check, self.gpu.driver, self._kernels))

    def sanitizer(self) -> None:
        tool = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=Path(find_nvcc()).parent)
        if tool is None:
            self.not_checked.append("memory and race errors: compute-sanitizer is not installed")
            return
        for kind in ("memcheck", "racecheck", "synccheck"):
            command = [
                tool,
                "--tool",
                kind,
                "--error-exitcode",
                "1",
                sys.executable,
                "-m",
                __package__,
                "--kernels-only",
            ]
            self._attempt(f"compute-sanitizer {kind}", partial(_run_quietly, command))

    def kernel_timings(self) -> None:
        for name in ("no face", "a usual frame", "5,000 candidates"):
            with self.gpu.current():
                print(f"time    kernels, {name}: {self._kernel_microseconds(name):.1f} us (median, CUDA events)")

    def runtime(self) -> None:
        model = Model.load(BUNDLED_MODEL)
        selection = Selection(search_threshold(model.spec.threshold), model.spec.nms_iou)
        for name, make in self._backends(model, selection).items():
            self._attempt(
                f"runtime equals the CPU backend: {name}", partial(self._compare, name, make, model, selection)
            )

    def _backends(self, model: Model, selection: Selection) -> dict[str, Callable[[], Backend]]:
        try:
            tensorrt = TensorRT(MAINLINE, RTX)
        except GpuUnavailableError:
            self.not_checked.append("building, loading and running TensorRT plans, and their times: no TensorRT")
        else:

            def built(precision: str) -> Backend:
                return tensorrt_backend(Builder().build(model, precision, None), tensorrt, self.gpu, selection)

            return {f"{tensorrt}, {precision}": partial(built, precision) for precision in PRECISIONS}
        if importlib.util.find_spec("torch") is None:
            self.not_checked.append("the runtime: there is neither TensorRT nor torch to supply the network")
            return {}
        from tools.gpu_check.torch_network import TorchNetwork

        network = partial(TorchNetwork, Checkpoint.load(BUNDLED_WEIGHTS), self.gpu.driver, self._torch_device)
        rest = (self._kernels, model.spec.levels, "fp32", selection, Canvases(model.spec.pad_to))
        return {"the network in torch, fp32": partial(GpuBackend, self.gpu, network, *rest)}

    def _compare(self, name: str, make: Callable[[], Backend], model: Model, selection: Selection) -> None:
        photo, backend, tally = images.read_image(BUNDLED_PHOTO), make(), Tally()
        cpu = CpuBackend(model, "fp32", selection, None, None)
        vga = Pass((640, 320), (640, 480)).render(resize(photo, (640, 320)))
        try:
            for canvas in (photo, np.zeros_like(photo), np.ascontiguousarray(photo[:352, 96:800]), vga):
                tally.add(
                    difference(Detections(*cpu(canvas)), Detections(*backend(canvas)), (model.spec.threshold,) * 2)
                )
            comparison = tally.comparison()
            assert comparison.faces > 50, comparison
            assert acceptable(comparison, DEFAULT_MAX_LOSS), comparison
            assert backend.precision != "fp32" or comparison.worst_score_drift < 0.002, comparison
            seconds = statistics.median(_seconds(partial(backend, vga)) for _ in range(self._repeats))
            print(
                "time    {}, {}x{} host frame to boxes: {:.3f} ms (median)".format(name, *size_of(vga), 1e3 * seconds)
            )
        finally:
            backend.close()

    def _kernel_microseconds(self, name: str) -> float:
        driver = self.gpu.driver
        launcher, maps, _memory = CASES[name]().upload(driver, self._kernels)
        stream, start, end, samples = driver.Stream(), driver.Event(), driver.Event(), []
        for _ in range(self._repeats):
            start.record(stream)
            launcher.launch(maps, stream)
            end.record(stream)
            stream.synchronize()
            samples.append(1e3 * start.time_till(end))
        return statistics.median(samples)

    def _attempt(self, name: str, check: Callable[[], object]) -> None:
        try:
            check()
            print(f"ok      {name}", flush=True)
        except Exception as error:  # GPU time is scarce, so one run reports every failure
            self.failed.append(name)
            print(f"FAILED  {name}: {error!r}", flush=True)


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _run_quietly(command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, (result.stdout + result.stderr)[-3000:]
