import json
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
import torch

from tests.support import GROUP, GROUP_FACES, PORTRAIT
from trtface import Detector, TrtfaceError
from trtface.constants import BUNDLED_CALIBRATION, BUNDLED_WEIGHTS
from trtface.graph import qdq_styles, runtimes
from trtface.graph.calibration import Calibration
from trtface.graph.emulation import with_fp16_rounding
from trtface.graph.model import Model
from trtface.graph.precision import convolutions, to_int8
from trtface.graph.ranges import Activations
from trtface.graph.writer import constants_of
from trtface.networks.checkpoint import Checkpoint
from trtface.training.module import NetworkModule


@pytest.mark.parametrize("runtime", {runtimes.OnnxRuntime, runtimes.native_runtime()})
def test_the_graph_equals_the_trained_network_at_any_batch_and_size(model, runtime):
    checkpoint = Checkpoint.load(BUNDLED_WEIGHTS)
    module = NetworkModule(checkpoint.network, checkpoint.weights).eval()
    run = runtime(model.graph, [level.name for level in model.spec.levels], 1)
    for shape in ((1, 480, 640), (3, 101, 203), (2, 1, 1)):
        images = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
        for ours, expected in zip(run(images), module(torch.tensor(images)), strict=True):
            np.testing.assert_allclose(ours, expected.detach(), atol=2e-3)


@pytest.mark.parametrize(("precision", "opset"), [("fp32", 17), ("fp16", 17), ("int8", 19)])
def test_an_exported_file_is_valid_and_detects(cli, tmp_path, precision, opset):
    path = tmp_path / "slim.onnx"
    assert cli("export", "slim", "--precision", precision, "-o", path).status == 0
    onnx.checker.check_model(path, full_check=True)
    assert [each.version for each in onnx.load(path).opset_import] == [opset]
    with Detector(path, backend="cpu", precision=precision) as detector:
        assert len(detector(GROUP)) == GROUP_FACES


def test_foreign_and_damaged_onnx_files_are_refused(model, tmp_path):
    for content, message in (
        (model.graph.SerializeToString(), "not a model that trtface knows"),
        (model.to_bytes()[:9999], "cut"),
    ):
        (tmp_path / "m.onnx").write_bytes(content)
        with pytest.raises(TrtfaceError, match=message):
            Model.load(tmp_path / "m.onnx")


@pytest.mark.parametrize("qdq_style", [qdq_styles.TENSORRT, qdq_styles.TENSORRT_8])
def test_int8_is_in_the_form_that_tensorrt_fuses(model, qdq_style):
    graph = model.reduced("int8", qdq_style).graph
    onnx.checker.check_model(graph, full_check=True)
    made, constants = {node.output[0]: node for node in graph.graph.node}, constants_of(graph)
    for node in graph.graph.node:
        if node.op_type == "Conv":
            assert [made[name].op_type for name in node.input[:2]] == ["DequantizeLinear"] * 2
            assert constants[node.input[2]].dtype.kind == "f"
        if node.op_type == "QuantizeLinear":
            scale, zero = (constants[name] for name in node.input[1:])
            assert (scale > 0).all()
            assert (zero.dtype, zero.any()) == (np.int8, False)
            assert node.input[0] in constants or made[node.input[0]].op_type not in ("Conv", "Add")


def test_onnx_runtime_fuses_to_integer_convolutions(model, tmp_path):
    """This is the form that Arm runs."""
    library = runtimes.import_onnxruntime()
    options = library.SessionOptions()
    options.graph_optimization_level = library.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    graph = model.reduced("int8", qdq_styles.ONNX_RUNTIME).graph.SerializeToString()
    # The release that JetPack 6 gets cannot quantise a bias itself.
    library.InferenceSession(graph, options, disabled_optimizers=["WeightBiasQuantization"])
    kinds = Counter(node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node)
    assert kinds["QLinearConv"] == len(convolutions(model.graph)) - len(model.spec.levels)


def test_the_arm_runtime_finds_the_faces(model, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    assert runtimes.native_runtime() is runtimes.OnnxRuntime
    assert len(Detector(model, backend="cpu", precision="int8")(GROUP)) == GROUP_FACES


def test_a_channel_with_no_weights_keeps_its_bias_on_arm(model):
    checkpoint = Checkpoint.load(BUNDLED_WEIGHTS)
    checkpoint.weights["stride32.weight"][0], checkpoint.weights["stride32.bias"][0] = 0, 50
    graph = to_int8(Model.from_checkpoint(checkpoint).graph, model.calibration, qdq_styles.ONNX_RUNTIME)
    (output,) = runtimes.OnnxRuntime(graph, ["stride32"], 1)(np.zeros((1, 64, 64, 3), np.uint8))
    np.testing.assert_allclose(output[0, 0], 50, atol=0.01)


def test_fp16_emulation_overflows_as_fp16_does():
    checkpoint = Checkpoint.load(BUNDLED_WEIGHTS)
    checkpoint.weights["down2.gain"] *= 2e4
    graph = Model.from_checkpoint(checkpoint).reduced("fp16", qdq_styles.TENSORRT).graph
    graph.graph.output.append(onnx.ValueInfoProto(name="down2"))
    assert np.isinf(
        runtimes.LiteralRuntime(with_fp16_rounding(graph), ["down2"], 1)(cv2.imread(str(PORTRAIT))[None])
    ).any()


def test_range_methods(model):
    activations = Activations(model.graph, [cv2.imread(str(PORTRAIT)) // 2])
    widest = activations.ranges("minmax")
    assert widest["pixels"] == 127
    for method in ("mse", "percentile"):
        ratios = np.divide(list(activations.ranges(method).values()), list(widest.values()))
        assert 0.3 < ratios.min() < 0.99
        assert ratios.max() <= 1


def test_a_calibration_is_tied_to_its_weights(model):
    with pytest.raises(TrtfaceError, match="other weights"):
        model.calibrated(replace(model.calibration, weights_sha256="0"))


@pytest.mark.parametrize(
    "change", [{"format": 2}, {"ranges": {"stem": -1}}, {"ranges": {"stem": float("nan")}}, {"size": [1]}, {"extra": 1}]
)
def test_an_edited_calibration_is_refused(tmp_path, change):
    (tmp_path / "c.json").write_text(json.dumps(json.loads(BUNDLED_CALIBRATION.read_text()) | change))
    with pytest.raises(TrtfaceError, match=r"c\.json"):
        Calibration.load(tmp_path / "c.json")
