"""A fixed workload, timed between the detector's calls, that tells a slower machine from slower code.

Baselines hold its time, so changing it needs a new baseline format.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from trtface.engine.gpu import Gpu

Workload = Callable[[], object]
_GPU_WORDS = 2 << 20


@contextmanager
def on_cpu(threads: int | None) -> Iterator[Workload]:
    """Convolutions on the detector's runtime, so that a busy core or cache slows both alike."""
    from onnx import TensorProto

    from trtface.graph.runtimes import native_runtime
    from trtface.graph.spec import INPUT
    from trtface.graph.writer import GraphWriter, float_map

    graph, rng, channels = GraphWriter(), np.random.default_rng(0), 3
    x = graph.node("Transpose", [graph.node("Cast", [INPUT], "floats", to=TensorProto.FLOAT)], "x", perm=[0, 3, 1, 2])
    for index, (width, stride) in enumerate(((16, 2), (32, 2), (48, 2), (48, 1), (48, 1), (64, 2), (64, 1), (64, 1))):
        weight = graph.constant(f"w{index}", rng.normal(0, 0.05, (width, channels, 3, 3)).astype(np.float32))
        x = graph.node("Conv", [x, weight], f"c{index}", strides=[stride] * 2, pads=[1] * 4)
        x, channels = graph.node("Relu", [x], f"r{index}"), width
    run = native_runtime()(graph.finish("reference", [float_map(x)]), [x], threads, [(320, 256)])
    image = rng.integers(0, 256, (1, 256, 320, 3), np.uint8)
    yield lambda: run(image)


@contextmanager
def on_gpu(device: int) -> Iterator[Workload]:
    gpu = Gpu(device)
    with gpu.current():
        held = [gpu.driver.Stream(), gpu.driver.mem_alloc(4 * _GPU_WORDS)]

    def fill() -> None:
        with gpu.current():
            gpu.driver.memset_d32_async(held[1], 0, _GPU_WORDS, held[0])
            held[0].synchronize()

    try:
        yield fill
    finally:
        with gpu.current():
            held.clear()
