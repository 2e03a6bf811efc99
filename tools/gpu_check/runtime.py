"""The whole runtime: against the CPU backend, through its life cycle, and timed beside the baseline."""

import importlib.util
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from tools.gpu_check.baseline import Baseline
from tools.gpu_check.frames import LAYOUTS, OnDevice
from tools.gpu_check.log import CheckLog
from tools.gpu_check.replayed_network import ReplayedNetwork
from trtface import TrtfaceError, images
from trtface.backends.cpu import CpuBackend
from trtface.backends.fp32_check import acceptable
from trtface.backends.gpu.backend import GpuBackend
from trtface.backends.gpu.lane import Program
from trtface.backends.gpu.tensorrt import program_of
from trtface.constants import BUNDLED_MODEL, BUNDLED_PHOTO, BUNDLED_WEIGHTS, DEFAULT_MAX_LOSS, DEFAULT_SIZE, PRECISIONS
from trtface.engine.builder import Builder, Options
from trtface.engine.gpu import Gpu
from trtface.engine.tensorrt import MAINLINE, RTX, TensorRT
from trtface.errors import GpuUnavailableError
from trtface.geometry.passes import Pass, resize
from trtface.geometry.planner import Canvases, Coverage
from trtface.geometry.postprocess import Selection
from trtface.graph.comparison import Tally, difference, search_threshold
from trtface.graph.model import Model
from trtface.graph.runtimes import native_runtime
from trtface.networks.checkpoint import Checkpoint
from trtface.pixels import Pixels

_BATCH = 2


class RuntimeCheck:
    def __init__(self, gpu: Gpu, kernels: bytes, log: CheckLog, torch_device: str = "cuda") -> None:
        self._gpu, self._kernels, self._log, self._torch_device = gpu, kernels, log, torch_device
        self._model = Model.load(BUNDLED_MODEL)
        spec, self._photo = self._model.spec, images.read_image(BUNDLED_PHOTO)
        self._selection = Selection(search_threshold(spec.threshold), spec.nms_iou)
        self._vga = Pass((640, 320), DEFAULT_SIZE).render(resize(self._photo, (640, 320)))
        self._cpu = CpuBackend(self._model, "fp32", self._selection, Coverage(), DEFAULT_SIZE)

    def against_the_cpu(self) -> None:
        for name, (precision, make) in self._programs().items():
            self._log.attempt(
                f"the runtime equals the CPU backend: {name}", partial(self._check, name, precision, make)
            )

    def outside_the_network(self) -> None:
        self._log.attempt("the graph, threads, a fork and the time outside the network", self._replay)

    def _programs(self) -> dict[str, tuple[str, Callable[[], Program]]]:
        try:
            tensorrt = TensorRT(MAINLINE, RTX)
        except GpuUnavailableError:
            self._log.not_checked.append("building and running plans and the plugin, and their times: no TensorRT")
        else:
            programs = {
                f"{tensorrt}, {each}": (each, partial(self._built, each, Options(batch=_BATCH))) for each in PRECISIONS
            }
            try:
                Builder(plugin := Options(batch=_BATCH, plugin=self._selection))
                return programs | {f"{tensorrt}, int8, plugin": ("int8", partial(self._built, "int8", plugin))}
            except TrtfaceError:
                self._log.not_checked.append("the plugin: it does not compile, as without TensorRT's headers")
                return programs
        if importlib.util.find_spec("torch") is None:
            self._log.not_checked.append("a real network: there is neither TensorRT nor torch to supply it")
            return {}
        from tools.gpu_check.torch_network import TorchNetwork

        network = partial(TorchNetwork, Checkpoint.load(BUNDLED_WEIGHTS), self._gpu.driver, self._torch_device)
        return {"torch, fp32": ("fp32", lambda: Program(network, self._kernels, self._model.spec, _BATCH))}

    def _built(self, precision: str, options: Options) -> Program:
        builder = Builder(options)
        engine = builder.build(self._model, precision, DEFAULT_SIZE)
        print(f"        built {engine.manifest.layers}")
        return program_of(engine, builder.tensorrt, self._gpu)

    def _backend(self, program: Program, precision: str) -> closing[GpuBackend]:
        canvases = Canvases(self._model.spec.face_sizes, fixed=DEFAULT_SIZE)
        return closing(GpuBackend(self._gpu, program, precision, self._selection, Coverage(), canvases))

    def _check(self, name: str, precision: str, make: Callable[[], Program]) -> None:
        frames = [Pixels.of(convert(self._photo)) for convert in LAYOUTS.values()]
        frames += [Pixels.of(np.zeros_like(self._vga)), Pixels.of(self._vga)]
        with self._backend(program := make(), precision) as backend, self._gpu.current():
            found = backend([*frames, Pixels.of(self._on_device(self._vga))])
            tally = Tally()
            for expected, faces in zip(self._cpu([*frames, frames[-1]]), found, strict=True):
                tally.add(difference(expected, faces, (self._model.spec.threshold,) * 2))
            comparison = tally.comparison()
            assert comparison.faces > 120, comparison
            assert acceptable(comparison, DEFAULT_MAX_LOSS), comparison
            self._time(name, backend, program)

    def _on_device(self, image: np.ndarray) -> Any:
        if self._torch_device == "cuda" and importlib.util.find_spec("torch"):
            import torch

            if torch.cuda.is_available():
                return torch.from_numpy(image).cuda()
        return OnDevice(self._gpu, image)

    def _time(self, name: str, backend: GpuBackend, program: Program) -> None:
        for size, image in (("640x480", self._vga), ("1920x1080", resize(self._photo, (1920, 1080)))):
            ours = self._log.time(
                f"{name}, {size} host frame to boxes", lambda image=image: backend([Pixels.of(image)])
            )
            if not program.ends_in_plugin:
                with self._gpu.current():
                    usual = partial(Baseline(self._gpu, program, self._selection, DEFAULT_SIZE), image)
                    print(f"        {self._log.time('the baseline', usual) / ours:.1f} times as long")
                    del usual

    def _replay(self) -> None:
        levels = self._model.spec.levels
        maps = native_runtime()(self._model.graph, [level.name for level in levels], None)(self._vga[None])
        program = Program(
            partial(ReplayedNetwork, [each.copy() for each in maps], self._gpu.driver), self._kernels, self._model.spec
        )
        (expected,), frame = self._cpu([Pixels.of(self._vga)]), [Pixels.of(self._vga)]
        assert len(expected) > 20
        with self._backend(program, "fp32") as backend, ThreadPoolExecutor(4) as pool:
            for (faces,) in pool.map(backend, [frame] * 16):
                np.testing.assert_allclose(faces.boxes, expected.boxes, atol=0.01)
            assert backend.uses_graphs
            self._time("outside the network", backend, program)
            self._log.time("the same, pipelined", lambda: list(pool.map(backend, [frame] * 8)), frames=8)
            if (child := os.fork()) == 0:
                try:
                    backend(frame)
                except TrtfaceError as error:
                    os._exit(0 if "fork" in str(error) else 1)
                finally:
                    os._exit(1)
            assert os.waitpid(child, 0)[1] == 0, "a forked process got no clear error"
