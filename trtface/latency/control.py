"""Fixed workloads, timed between the detector's calls, that tell a slower machine from slower code.

A neighbour's load slows integer and float kernels, large and small maps, and Python each by its own amount, so
these resemble a detector. They share no code with one, or its regressions would slow them too.
Baselines hold their times, so changing them needs a new baseline format.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from trtface.concurrency import cores
from trtface.engine.gpu import Gpu
from trtface.geometry.passes import Size, scale_size, scale_to_fit

Workload = Callable[[], object]
_GPU_WORDS = 2 << 20
_LARGEST = (1280, 1280)
_STAGES = ((48, 1), (64, 3), (96, 2), (96, 1), (96, 1))  # channels and residual blocks, from stride 8
_MAPS = [np.sin(np.arange(cells * 6, dtype=np.float32)).reshape(6, -1) for cells in (19200, 4800, 1200, 300, 80, 20)]


def chores() -> None:
    """Many small NumPy calls, as around a network. Run just after one, they start from cold caches too."""
    for values in _MAPS:
        scores = np.maximum(values[0], values[1]) - values[2]
        chosen = (scores >= 0).nonzero()[0][:32]
        table = np.concatenate([values[:4].take(chosen, axis=1), np.divmod(chosen, 7)]).astype(np.float32)
        table = table[:, np.argsort(table[0], kind="stable")]
        np.isfinite(np.exp(np.minimum(table, 1))).all()
        (table[0, :, None] > table[1]).any(axis=0).tolist()


@contextmanager
def on_cpu(photo: Size, int8: bool, threads: int | None) -> Iterator[tuple[Workload, str]]:
    """A network, and the name and version of the library that runs it."""
    from trtface.graph import runtimes
    from trtface.graph.openvino_runtime import import_openvino

    width, height = (-(-side // 32) * 32 for side in scale_size(photo, scale_to_fit(photo, _LARGEST)))
    image = np.random.default_rng(0).integers(0, 256, (1, height, width, 3), np.uint8)
    if runtimes.native_runtime() is runtimes.OpenVino:
        library = import_openvino()
        model = library.Core().read_model(_network(int8, every_output=False))
        model.reshape(list(image.shape))
        settings = {
            "INFERENCE_NUM_THREADS": threads or 0,
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_CPU_PINNING": False,
        }
        request = library.compile_model(model, "CPU", settings).create_infer_request()
        yield lambda: request.infer(image, share_inputs=True, share_outputs=True), f"OpenVINO {library.__version__}"
    else:
        library = runtimes.import_onnxruntime()
        options = library.SessionOptions()
        options.intra_op_num_threads = threads or cores()
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = library.InferenceSession(_network(int8, every_output=True), options, ["CPUExecutionProvider"])
        feed = {session.get_inputs()[0].name: image}
        yield lambda: session.run(None, feed), f"ONNX Runtime {library.__version__}"


@contextmanager
def on_gpu(device: int) -> Iterator[tuple[Workload, str]]:
    gpu = Gpu(device)
    with gpu.current():
        held = [gpu.driver.Stream(), gpu.driver.mem_alloc(4 * _GPU_WORDS)]

    def fill() -> None:
        with gpu.current():
            gpu.driver.memset_d32_async(held[1], 0, _GPU_WORDS, held[0])
            held[0].synchronize()

    try:
        yield fill, "CUDA"
    finally:
        with gpu.current():
            held.clear()


def _network(int8: bool, every_output: bool) -> bytes:
    from onnx import TensorProto

    from trtface.graph.spec import INPUT
    from trtface.graph.writer import GraphWriter, float_map

    graph, rng, names = GraphWriter(), np.random.default_rng(0), map("t{}".format, range(1000))

    def node(kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        named = [each if isinstance(each, str) else graph.constant(next(names), each) for each in inputs]
        return graph.node(kind, named, next(names), **attributes)

    def rounded(x: str) -> str:
        steps = np.array(1.01, np.float32), np.array(0, np.uint8)
        return node("DequantizeLinear", node("QuantizeLinear", x, *steps), *steps) if int8 else x

    def conv(x: str, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> str:
        weight, step = rng.integers(-63, 64, (outputs, inputs, kernel, kernel), np.int8), np.array(1e-3, np.float32)
        floats = node("DequantizeLinear", weight, step, np.array(0, np.int8)) if int8 else weight * step
        return node("Conv", x, floats, strides=[stride] * 2, pads=[kernel // 2] * 4)

    def relu(x: str) -> str:
        return rounded(node("Relu", x))

    x = rounded(node("Transpose", node("Cast", INPUT, to=TensorProto.FLOAT), perm=[0, 3, 1, 2]))
    x, channels = relu(conv(relu(conv(x, 3, 16, stride=2)), 16, 32, stride=2)), 32
    heads: list[str] = []
    for width, blocks in _STAGES:
        x, channels = relu(conv(x, channels, width, stride=2)), width
        for _ in range(blocks):
            branch = conv(relu(conv(x, width, width)), width, width)
            x = relu(node("Add", rounded(branch) if every_output else branch, x))
        heads.append(conv(x, width, 6 if heads else 32, kernel=1))
    return bytes(graph.finish("control", list(map(float_map, heads))).SerializeToString())
