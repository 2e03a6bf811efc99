"""A TensorRT engine as the network of the GPU backend."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from trtface.backends.gpu.backend import GpuBackend
from trtface.backends.gpu.lane import Program
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.engine.tensorrt import LoadedPlan, TensorRT
from trtface.errors import TrtfaceError
from trtface.geometry.passes import Size
from trtface.geometry.planner import LARGEST_CANVAS, Canvases, Coverage
from trtface.geometry.postprocess import Selection
from trtface.graph.spec import INPUT, plugin_outputs


def tensorrt_backend(
    engine: Engine, tensorrt: TensorRT, gpu: Gpu, selection: Selection, coverage: Coverage
) -> GpuBackend:
    manifest = engine.manifest
    engine.check_fit(tensorrt, gpu)
    if baked := manifest.plugin:
        if selection.threshold < baked.threshold or selection.nms_iou != baked.nms_iou:
            raise TrtfaceError(
                f"The engine's plugin has a threshold of {baked.threshold} and an nms_iou of {baked.nms_iou} built in.",
                "Only a higher threshold can be set now. For other values, run `build-engine --plugin` with them.",
            )
        selection = replace(selection, max_faces=baked.max_faces)
    canvases = Canvases(engine.spec.face_sizes, engine.spec.pad_to, manifest.size, LARGEST_CANVAS)
    return GpuBackend(gpu, program_of(engine, tensorrt, gpu), manifest.precision, selection, coverage, canvases)


def program_of(engine: Engine, tensorrt: TensorRT, gpu: Gpu) -> Program:
    shared, manifest = _SharedEngine(engine, tensorrt, gpu), engine.manifest
    about = (engine.spec, manifest.batch, bool(engine.plugin), manifest.kernel_interface)
    return Program(lambda: _Network(shared, shared.allocate_scratch()), engine.kernels, *about, shared.release)


class _SharedEngine:
    """The weights, loaded once for every execution context."""

    def __init__(self, engine: Engine, tensorrt: TensorRT, gpu: Gpu) -> None:
        self.engine, self.tensorrt, self._gpu = engine, tensorrt, gpu
        self._copies: list[LoadedPlan] = []
        self._lock = threading.Lock()  # the lanes make their contexts in different threads

    def allocate_scratch(self) -> Any:
        """For the activations of the largest input."""
        with self._lock:
            size = self.tensorrt.scratch_bytes(self._copies[0] if self._copies else self._load())
        return self._gpu.driver.mem_alloc(max(size, 1))

    def context(self, scratch: int) -> Any:
        with self._lock:
            # An older plan for TensorRT 8.6 lends its optimisation profile to one context only.
            context = self.tensorrt.context(self._copies[-1], scratch, self._gpu)
            if context is None and (context := self.tensorrt.context(self._load(), scratch, self._gpu)) is None:
                raise self.tensorrt.failure("start the engine", "Free GPU memory, or build it with a smaller --size.")
            return context

    def release(self) -> None:
        self._copies.clear()

    def _load(self) -> LoadedPlan:
        engine, interface = self.engine, self.engine.manifest.kernel_interface
        self._copies.append(self.tensorrt.load(engine.plan, engine.plugin, engine.rebuild_hint, interface))
        return self._copies[-1]


class _Network:
    def __init__(self, shared: _SharedEngine, scratch: Any) -> None:
        self._shared, self._context, self._scratch = shared, shared.context(int(scratch)), scratch
        # By name, since TensorRT may reorder them.
        spec = shared.engine.spec
        self._outputs = plugin_outputs(spec) if shared.engine.plugin else [level.name for level in spec.levels]

    def sibling(self) -> "_Network":
        return _Network(self._shared, self._scratch)

    def resize(self, images: int, size: Size) -> list[tuple[int, ...]]:
        taken = self._context.set_input_shape(INPUT, (images, size[1], size[0], 3))
        self._require(taken, f"take {images} of {size[0]}x{size[1]} pixels")
        return [tuple(self._context.get_tensor_shape(name)) for name in self._outputs]

    def bind(self, image: int, outputs: Sequence[int]) -> None:
        for name, address in zip([INPUT, *self._outputs], [image, *outputs], strict=True):
            self._require(self._context.set_tensor_address(name, address), f"bind {name}")

    def capturable(self, stream: Any) -> bool:
        return self._shared.tensorrt.capturable(self._context, stream.handle)

    def enqueue(self, stream: Any) -> None:
        self._require(self._context.execute_async_v3(stream.handle), "run the engine")

    def _require(self, succeeded: bool, action: str) -> None:
        # TensorRT only logs a failure, and would leave the last frame's outputs in place.
        if not succeeded:
            raise self._shared.tensorrt.failure(action, self._shared.engine.rebuild_hint)
