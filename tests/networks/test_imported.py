"""SCRFD and YuNet: on made-up graphs of their layout, and on the published files where those are at hand."""

import shutil
from functools import partial

import cv2
import numpy as np
import onnx
import pytest

from tests.networks import foreign
from tests.support import GROUP, GROUP_FACES, PORTRAIT
from tools.benchmark.peers import SCRFD, YUNET, Scrfd, ScrfdOnOnnxRuntime, YuNet, YuNetInOpenCv
from trtface import Detector, TrtfaceError
from trtface.graph.model import Model

PUBLISHED = {
    SCRFD: ScrfdOnOnnxRuntime,
    "scrfd/scrfd_500m_kps.onnx": ScrfdOnOnnxRuntime,
    YUNET: YuNet,
    "yunet/yunet_n_640_640.onnx": None,
    "yunet/yunet_s_dynamic.onnx": YuNet,
}


def assert_same(ours, theirs, size, least):
    assert len(ours) == len(theirs) >= least
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-3)
    nearest = abs(ours.boxes[:, None] - (clipped := theirs.boxes.clip(0, size * 2))).sum(axis=2).argmin(axis=1)
    np.testing.assert_allclose(ours.boxes, clipped[nearest], atol=0.05)
    np.testing.assert_allclose(ours.landmarks, theirs.landmarks[nearest], atol=0.05)


@pytest.mark.parametrize(
    ("make", "peer"), [(foreign.scrfd, Scrfd), (partial(foreign.scrfd, norms=True), Scrfd), (foreign.yunet, YuNet)]
)
def test_faces_equal_the_makers_decoding_before_and_after_export(make, peer, cli, tmp_path):
    path, image = make(tmp_path / "any name.onnx"), cv2.imread(str(PORTRAIT))[:96, 100:260]
    assert cli("export", path, "-o", tmp_path / "ours.onnx").status == 0
    for model in (path, tmp_path / "ours.onnx"):
        assert_same(Detector(model, backend="cpu")(image), peer(path)(image), (160, 96), least=3)


@pytest.mark.parametrize(("points", "batch"), [(False, True), (True, False), (False, False)])
def test_scrfd_without_points_or_a_batch_axis(points, batch, tmp_path):
    paths = foreign.scrfd(tmp_path / "a.onnx"), foreign.scrfd(tmp_path / "b.onnx", points, batch)
    whole, other = (Detector(path, backend="cpu", max_side=128)(PORTRAIT) for path in paths)
    assert len(other) > 3
    np.testing.assert_allclose(other.boxes, whole.boxes, atol=0.01)
    assert (other.landmarks is not None) == points


@pytest.mark.parametrize("make", [partial(foreign.scrfd, norms=True), foreign.yunet])
@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_an_engine_of_any_size_is_built_and_runs_on_the_cpu(make, precision, cli, rtx, photos, tmp_path):
    options = ("--precision", precision, "--calib", photos, "--size", "150x90", "--unchecked")
    result = cli("build-engine", make(tmp_path / "m.onnx"), *options, "-o", tmp_path / "engine")
    assert (result.status, "160x96" in result.err) == (0, True), result.err
    assert len(Detector(tmp_path / "engine", backend="cpu", precision=precision)(PORTRAIT)) > 0


def other_activation(graph):
    next(node for node in graph.node if node.op_type == "Relu").op_type = "Tanh"


def external_weights(graph):
    onnx.external_data_helper.set_external_data(graph.initializer[0], "../weights.bin")
    graph.initializer[0].ClearField("raw_data")


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (other_activation, "SCRFD's or YuNet's"),
        (lambda graph: graph.output.pop(0), "SCRFD's or YuNet's"),
        (external_weights, "other files"),
        (lambda graph: graph.node.pop(0), "damaged"),
    ],
)
def test_other_graphs_are_refused_in_one_line(edit, reason, tmp_path):
    model = onnx.load(path := foreign.scrfd(tmp_path / "m.onnx"))
    edit(model.graph)
    path.write_bytes(model.SerializeToString())
    with pytest.raises(TrtfaceError, match=reason) as refusal:
        Model.load(path)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("file", PUBLISHED)
def test_the_published_files(data, file, tmp_path):
    image, path = cv2.imread(str(GROUP)), shutil.copy(data / file, tmp_path / "model.onnx")
    peer = PUBLISHED[file](path) if PUBLISHED[file] else YuNet(data / YUNET)
    assert_same(Detector(path, backend="cpu")(image), peer(image), (1024, 512), least=GROUP_FACES - 1)


def test_yunet_equals_opencvs_own_detector(data):
    image = cv2.imread(str(PORTRAIT))
    faces, [row] = Detector(data / YUNET, backend="cpu")(image), YuNetInOpenCv(data / YUNET)(image)
    np.testing.assert_allclose(faces.boxes[0], [*row[:2], *(row[:2] + row[2:4])], atol=0.5)
    np.testing.assert_allclose(faces.landmarks[0].ravel(), row[4:14], atol=0.5)
