"""Files that the first release wrote keep opening, and give the boxes that it gave. Its code comes from git."""

import json
import subprocess

import numpy as np
import pytest

from tests.support import GROUP, GROUP_FACES, ROOT, lacking, python
from trtface import Detector
from trtface.graph.model import Model
from trtface.latency.measurement import Measurement
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.slim import SLIM
from trtface.training.start import grown

RELEASE = "0ab174f"
WEIGHTS, RANGES = "trtface/bundled/slim.safetensors", "trtface/bundled/slim.calibration.json"
CASES = {
    "checkpoint": {"model": WEIGHTS},
    "calibration": {"model": WEIGHTS, "calib": RANGES},
    "onnx": {"model": "fp32.onnx", "precision": "int8"},
    "engine": {"model": "engine"},
}
WRITE = f"""
import json, trtface
from trtface.cli.main import main
assert not main(["export", "-o", "fp32.onnx"]) and not main(["build-engine", "-o", "engine"])
found = {{name: trtface.Detector(backend="cpu", **keywords)({str(GROUP)!r}) for name, keywords in {CASES}.items()}}
json.dump({{name: faces.boxes.tolist() for name, faces in found.items()}}, open("boxes.json", "w"))
"""


@pytest.fixture(scope="module")
def release(rtx, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "-C", ROOT, "archive", RELEASE, "trtface", "cpp_plugins", "engines"]
    if (archive := subprocess.run(command, capture_output=True, check=False)).returncode:
        lacking("the repository's history")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    result = python("-c", f"import sys; sys.modules['pycuda.driver'] = None{WRITE}", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.mark.parametrize("case", CASES)
def test_the_same_boxes(release, case, monkeypatch):
    monkeypatch.chdir(release)
    faces = Detector(backend="cpu", **CASES[case])(GROUP)
    assert (len(faces), faces.landmarks) == (GROUP_FACES, None)
    np.testing.assert_array_equal(faces.boxes, json.loads((release / "boxes.json").read_text())[case])


def test_a_checkpoint_keeps_its_step_its_photos_and_its_layers_when_saved_again(release, tmp_path):
    old = Checkpoint.load(release / WEIGHTS)
    old.save(tmp_path / "new.safetensors")
    new = Checkpoint.load(tmp_path / "new.safetensors")
    assert (new.network, new.step, len(new.photos.named)) == (old.network, 91_000, 3888)
    assert new.network != SLIM


def test_old_weights_gain_landmarks_and_find_the_same_boxes(release):
    model = Model.from_checkpoint(grown(Checkpoint.load(release / WEIGHTS), SLIM))
    faces = Detector(model, backend="cpu")(GROUP)
    np.testing.assert_allclose(faces.boxes, json.loads((release / "boxes.json").read_text())["checkpoint"], atol=0.01)
    assert faces.landmarks.shape == (GROUP_FACES, 5, 2)


def test_baselines_open(release):
    assert [Measurement.load(path).calls > 0 for path in release.glob("engines/*.json")] == [True, True]
