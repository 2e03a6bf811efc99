"""A TensorRT engine as the network of the GPU backend."""

from collections.abc import Sequence
from typing import Any

from trtface.backends.gpu import GpuBackend
from trtface.engine.folder import REBUILD, Engine
from trtface.engine.gpu import Gpu
from trtface.engine.tensorrt import MAINLINE, TensorRT, describe
from trtface.errors import TrtfaceError
from trtface.geometry.passes import Size
from trtface.geometry.planner import LARGEST_CANVAS, Canvases
from trtface.geometry.postprocess import Selection
from trtface.graph.spec import INPUT


def tensorrt_backend(engine: Engine, tensorrt: TensorRT, gpu: Gpu, selection: Selection) -> GpuBackend:
    manifest = engine.manifest
    built_with = describe(manifest.tensorrt_module, manifest.tensorrt_version)
    # TensorRT for RTX runs some plans of other versions and GPUs, and says so itself when it cannot.
    if MAINLINE in (tensorrt.module, manifest.tensorrt_module) and (
        (built_with, manifest.compute_capability) != (str(tensorrt), gpu.compute_capability)
    ):
        raise TrtfaceError(
            f"The engine was built with {built_with} for {manifest.gpu or 'RTX cards'}, and this is "
            f"{tensorrt} on {gpu.name}. {REBUILD}"
        )
    canvases = Canvases(engine.spec.pad_to, manifest.size, LARGEST_CANVAS)
    return GpuBackend(
        gpu,
        lambda: _Network(engine, tensorrt),
        engine.kernels,
        engine.spec.levels,
        manifest.precision,
        selection,
        canvases,
    )


class _Network:
    def __init__(self, engine: Engine, tensorrt: TensorRT) -> None:
        self._tensorrt = tensorrt
        # A tuple drops its items last first, which is the order that TensorRT needs.
        self._loaded = tensorrt.load(engine.plan)
        self._outputs = [level.name for level in engine.spec.levels]  # TensorRT may reorder them

    def resize(self, size: Size) -> list[tuple[int, ...]]:
        context = self._loaded[-1]
        self._require(context.set_input_shape(INPUT, (1, size[1], size[0], 3)), f"take a {size[0]}x{size[1]} image")
        return [tuple(context.get_tensor_shape(name)) for name in self._outputs]

    def bind(self, image: int, outputs: Sequence[int]) -> None:
        for name, address in zip([INPUT, *self._outputs], [image, *outputs], strict=True):
            self._require(self._loaded[-1].set_tensor_address(name, address), f"bind {name}")

    def enqueue(self, stream: Any) -> None:
        self._require(self._loaded[-1].execute_async_v3(stream.handle), "run the engine")

    def _require(self, succeeded: bool, action: str) -> None:
        # TensorRT only logs a failure, and would leave the last frame's outputs in place.
        if not succeeded:
            raise self._tensorrt.failure(action, REBUILD)
