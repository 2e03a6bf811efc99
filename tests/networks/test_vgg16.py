import json
from functools import cache

import cv2
import numpy as np
import onnx
import pytest
import torch

from tests.networks.peers import FAMILIES, random_network, run_peer
from tests.support import GROUP, PORTRAIT
from trtface import Detector
from trtface.graph.emulation import with_fp16_rounding
from trtface.graph.export import export
from trtface.graph.model import Model
from trtface.graph.qdq_styles import TENSORRT
from trtface.graph.runtimes import LiteralRuntime, OnnxRuntime
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.vgg16 import VGG16
from trtface.training.module import NetworkModule
from trtface.training.start import from_scratch


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    @cache
    def save(family):
        path = tmp_path_factory.mktemp(family) / "weights.pth"
        # sfd_face.pth is in torch's older format.
        torch.save(random_network(family).state_dict(), path, _use_new_zipfile_serialization=family != "syncnet_python")
        return path

    return save


def crop(width, height):
    return cv2.resize(cv2.imread(str(PORTRAIT)), (width, height))


@pytest.mark.parametrize("family", FAMILIES)
def test_raw_heads_and_boxes_equal_the_peers(published, family):
    model = Model.load(published(family))
    run = OnnxRuntime(model.graph, [level.name for level in model.spec.levels], None)
    with Detector(model, backend="cpu", precision="fp32", max_side=0) as detector:
        for size in ((128, 128), (157, 101), (67, 190)):
            image = crop(*size)
            maps, boxes, scores = run_peer(family, image)
            for ours, theirs in zip(run(image[None]), maps, strict=True):
                assert theirs.std() > 0.1
                np.testing.assert_allclose(ours[0], theirs, atol=2e-3)

            boxes = boxes.clip(0, size * 2)
            wanted = (scores >= 0.5) & ((boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= 1)
            faces = detector(image)
            assert len(faces) == wanted.sum() >= 10
            assert abs(faces.boxes[:, None] - boxes[wanted]).max(axis=2).min(axis=0).max() < 0.05
            np.testing.assert_allclose(faces.scores, scores[wanted], atol=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_it_goes_through_every_command(published, family, rtx, cli, photos, tmp_path):
    exported, ranges, engine = tmp_path / "m.onnx", tmp_path / "ranges.json", tmp_path / "engine"
    assert cli("export", published(family), "-o", exported).status == 0
    assert "--calib" in cli("build-engine", exported, "--precision", "int8", "-o", engine).err
    small = ("--size", "96x64", "--unchecked")
    assert cli("calibrate", photos, "--model", published(family), *small, "-o", ranges).status == 0
    result = cli("build-engine", exported, "--calib", ranges, "--compute-capability", "8.9", *small, "-o", engine)
    assert result.status == 0, result.err
    assert 20e6 < (engine / "model.plan").stat().st_size < 35e6  # 22 million weights, a byte each
    line = json.loads(cli("detect", GROUP, "--model", engine, "--json").out)
    assert len(line["faces"]) > 0


def test_l2norm_in_fp16_with_large_activations_and_black_frames(published):
    checkpoint = Checkpoint.load(published("face_alignment"))
    for name, value in checkpoint.weights.items():
        if name.startswith("conv") and name.endswith("bias"):
            value[:] = 0
    checkpoint.weights["conv1_1.weight"] *= 8
    model = Model.from_checkpoint(checkpoint)
    half = with_fp16_rounding(model.reduced("fp16", TENSORRT).graph)
    names = ["conv3_3", "conv3_3_norm", "conv4_3_norm", "conv5_3_norm"]
    runs = []
    for graph in (model.graph, half):
        graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        runs.append(LiteralRuntime(graph, names, None))

    nothing_fires = np.full((64, 64, 3), (104, 117, 123), np.uint8)
    for image in (crop(96, 64), nothing_fires * 0, nothing_fires * 0 + 255, nothing_fires):
        (activations, *exact), (_, *rounded) = (run(image[None]) for run in runs)
        assert activations.max() == 0 if image is nothing_fires else activations.max() > 2000
        for a, b in zip(exact, rounded, strict=True):
            np.testing.assert_allclose(b, a, atol=3e-3, equal_nan=False)
            np.testing.assert_allclose(np.linalg.norm(b, axis=1), image is not nothing_fires, atol=3e-3)


def test_the_papers_own_network_has_its_anchors_and_exports_what_it_trains():
    checkpoint = from_scratch(VGG16)
    assert sum(array.size for array in checkpoint.weights.values()) == 22_459_110
    with torch.device("meta"):
        maps = NetworkModule(VGG16)(torch.zeros(1, 640, 640, 3))
    assert sum(each[0, 0].numel() for each in maps) == 34_125

    image = crop(75, 50)[None]
    expected = NetworkModule(VGG16, checkpoint.weights).eval()(torch.tensor(image))
    outputs = OnnxRuntime(export(checkpoint), [level.name for level in VGG16.contract.levels], None)(image)
    for ours, theirs in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)
