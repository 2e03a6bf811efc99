"""Graphs for other programs, run in plain ONNX Runtime."""

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.networks import foreign
from tests.support import GROUP, GROUP_FACES, NO_FACE, PORTRAIT
from trtface import Detector, TrtfaceError
from trtface.geometry.boxes import nms
from trtface.graph.nms_loop import Nodes, suppress
from trtface.graph.runtimes import import_onnxruntime


def run(path, images):
    session = import_onnxruntime().InferenceSession(path, providers=["CPUExecutionProvider"])
    outputs = dict(
        zip((each.name for each in session.get_outputs()), session.run(None, {"images": images}), strict=True)
    )
    assert {name: list(array.shape) for name, array in outputs.items()} == {
        each.name: each.shape for each in session.get_outputs()
    }
    return outputs


def assert_holds(outputs, image, faces, tolerance=0.02):
    assert outputs["counts"][image] == len(faces)
    assert ("landmarks" in outputs) == (faces.landmarks is not None)
    for name in outputs.keys() - {"counts"}:
        np.testing.assert_allclose(outputs[name][image, : len(faces)], getattr(faces, name), atol=tolerance)
        assert not outputs[name][image, len(faces) :].any()


@pytest.mark.parametrize("planar", [False, True])
def test_a_batch_at_an_odd_size_gives_the_detectors_faces(cli, tmp_path, planar):
    images = np.stack([cv2.imread(str(GROUP))[:350, :1000], cv2.resize(cv2.imread(str(NO_FACE)), (1000, 350)) // 99])
    options = ("--with-nms", "--size", "1000x350", "--batch", 2, *["--planar"] * planar)
    assert cli("export", *options, "-o", tmp_path / "m.onnx").status == 0
    onnx.checker.check_model(tmp_path / "m.onnx")
    outputs = run(tmp_path / "m.onnx", images.transpose(0, 3, 1, 2).astype(np.float32) if planar else images)
    found = Detector(backend="cpu", precision="fp32")(list(images))
    assert list(map(len, found)) == [GROUP_FACES, 0]
    for image, faces in enumerate(found):
        assert_holds(outputs, image, faces)


@pytest.mark.parametrize("make", [foreign.scrfd, foreign.yunet])
def test_imported_models_and_the_users_settings(cli, tmp_path, make):
    source, image = make(tmp_path / "source.onnx"), cv2.imread(str(PORTRAIT))[:96, 100:260].copy()
    options = ("--size", "160x96", "--threshold", 0.55, "--nms-iou", 0.2, "--max-faces", 3)
    assert cli("export", source, "--with-nms", *options, "-o", tmp_path / "m.onnx").status == 0
    faces = Detector(source, backend="cpu", threshold=0.55, nms_iou=0.2, max_faces=3)(image)
    assert len(faces) == 3
    assert_holds(run(tmp_path / "m.onnx", image[None]), 0, faces)
    with pytest.raises(TrtfaceError, match="for other programs"):
        Detector(tmp_path / "m.onnx")


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_tensorrt_builds_it_with_no_plugin(cli, rtx, tmp_path, precision):
    import tensorrt_rtx as trt

    options = ("--with-nms", "--size", "512x500", "--precision", precision)
    assert cli("export", *options, "-o", tmp_path / "m.onnx").status == 0
    assert run(tmp_path / "m.onnx", cv2.imread(str(PORTRAIT))[None, :500])["counts"] == [1]
    builder = trt.Builder(logger := trt.Logger(trt.Logger.ERROR))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    assert trt.OnnxParser(network, logger).parse((tmp_path / "m.onnx").read_bytes())
    assert all(min(network.get_output(index).shape) > 0 for index in range(network.num_outputs))
    assert builder.build_serialized_network(network, builder.create_builder_config()) is not None


def test_a_fixed_size_without_nms_keeps_the_raw_maps(cli, model, tmp_path):
    assert cli("export", "--size", "64x64", "--planar", "-o", tmp_path / "m.onnx").status == 0
    outputs = run(tmp_path / "m.onnx", np.zeros((1, 3, 64, 64), np.float32))
    assert list(outputs) == [level.name for level in model.spec.levels]


@settings(max_examples=20)
@given(st.integers(1, 300), st.sampled_from([0, 0.1, 0.4, 1]), st.integers(0, 99))
def test_the_loop_is_greedy_nms(count, iou, seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 100, (count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(0, 30, (count, 2))]).astype(np.float32)
    scores, op = np.linspace(0.9, 0.1, count, dtype=np.float32)[None], Nodes(onnx.GraphProto(name="nms"))
    kept = suppress(op, op("Identity", boxes), op("Identity", scores), count, iou)
    op.graph.output.append(onnx.helper.make_tensor_value_info(kept, onnx.TensorProto.FLOAT, [1, count]))
    graph = onnx.helper.make_model(op.graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    [found] = import_onnxruntime().InferenceSession(graph.SerializeToString()).run(None, {})
    assert np.flatnonzero(found).tolist() == nms(boxes, iou, count).tolist()
