import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import safetensors.numpy
import torch

from tests.support import PORTRAIT, PORTRAIT_FACE, assert_finds, python
from trtface import Detector
from trtface.constants import BUNDLED_WEIGHTS
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.published import VGG_INDICES
from trtface.networks.slim import SLIM
from trtface.networks.vgg16 import VGG16
from trtface.training.distributed import ProcessGroup
from trtface.training.imagenet import imagenet_start
from trtface.training.loop import Run
from trtface.training.module import NetworkModule
from trtface.training.start import from_scratch

SMALL = ("--crop", 160, "--batch", 2, "--threads", 1)


@pytest.fixture
def labels(tmp_path):
    shutil.copy(PORTRAIT, tmp_path)
    (tmp_path / "labels.txt").write_text(f"{PORTRAIT.name}\n1\n180 60 90 115\n")
    return tmp_path / "labels.txt"


def test_it_learns_from_scratch(cli, labels, tmp_path):
    assert cli("train", labels, *SMALL, "--steps", 250, "-o", tmp_path / "m.safetensors").status == 0
    faces = Detector(tmp_path / "m.safetensors", backend="cpu", threshold=0.1, max_side=160, max_faces=1)(PORTRAIT)
    assert_finds(faces, PORTRAIT_FACE, 0.5)


def test_fine_tuning_resuming_and_a_time_budget(cli, labels, model, tmp_path):
    output = tmp_path / "m.safetensors"
    command = ("train", labels, *SMALL, "--from", "slim", "-o", output)
    assert cli(*command, "--steps", 3).status == 0
    assert "--resume" in cli(*command).err
    assert "from step 3" in cli(*command, "--resume", "--steps", 5).err
    assert cli(*command, "--resume", "--minutes", 0.03).status == 0
    checkpoint = Checkpoint.load(output)
    assert checkpoint.step >= 5
    assert checkpoint.photos.hashes() > model.photos.hashes()
    assert_finds(Detector(output, backend="cpu")(PORTRAIT), PORTRAIT_FACE)
    assert "trained on all 1 photos" in cli("eval", "labels", labels, "--model", output).err


def test_frozen_layers_keep_their_weights_and_their_norms(cli, labels, tmp_path):
    start = from_scratch(SLIM)
    start.save(output := tmp_path / "m.safetensors")
    assert "--freeze must be under" in cli("train", labels, "--freeze", 99, "--resume", "-o", output).err
    assert cli("train", labels, *SMALL, "--freeze", 3, "--steps", 2, "--resume", "-o", output).status == 0
    end = Checkpoint.load(output).weights
    kept = [
        np.array_equal(end[f"{name}.{part}"], start.weights[f"{name}.{part}"])
        for name in ("down8", "inner8")
        for part in ("weight", "mean")
    ]
    assert kept == [True, True, False, False]


def test_ctrl_c_saves_the_steps_done(cli, labels, tmp_path, monkeypatch):
    def interrupt_the_third(_, share, calls=[]):  # noqa: B006
        calls.append(share)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return share

    monkeypatch.setattr(ProcessGroup, "largest", interrupt_the_third)
    result = cli("train", labels, *SMALL, "-o", tmp_path / "m.safetensors")
    assert result.status == 130
    assert "--resume" in result.err
    assert Checkpoint.load(tmp_path / "m.safetensors").step == 2


@pytest.mark.parametrize(("network", "recipe"), [("slim", "paper"), ("vgg16", "paper"), ("vgg16", "fast")])
def test_either_recipe_trains_either_network(cli, labels, tmp_path, network, recipe):
    options = ("--network", network, "--recipe", recipe, "--from", "scratch", "--crop", 160, "--batch", 3, "--steps", 1)
    assert cli("train", labels, *options, "-o", tmp_path / "m.safetensors").status == 0
    checkpoint = Checkpoint.load(tmp_path / "m.safetensors")
    assert (checkpoint.network.name, checkpoint.step) == (network, 1)
    assert any(checkpoint.weights[f"{level.name}.bias"][:4].any() for level in checkpoint.network.contract.levels)


def test_under_torchrun(labels, tmp_path):
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node", 2, "--rdzv-backend", "c10d")
    local = ("--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1")
    job = ("-m", "trtface", "train", labels, *SMALL, "--steps", 8, "-o", tmp_path / "m.safetensors")
    result = python(*launcher, *local, *job)
    assert result.returncode == 0, result.stderr
    assert Checkpoint.load(tmp_path / "m.safetensors").step == 8


def test_the_imagenet_start_sees_what_the_classifier_saw(tmp_path):
    rng, shapes = np.random.default_rng(0), VGG16.weight_shapes()
    names = [name.removesuffix(".bias") for name in shapes if name.endswith(".bias")]
    state = {
        f"features.{index}.{part}": rng.standard_normal(shapes[f"{name}.{part}"], np.float32)
        for name, index in zip(names, VGG_INDICES, strict=False)
        for part in ("weight", "bias")
    }
    for name, shape in (("fc1", (4096, 512, 7, 7)), ("fc2", (4096, 4096, 1, 1))):
        state |= {f"pre_logits.{name}.weight": np.zeros(shape, np.int8), f"pre_logits.{name}.bias": np.zeros(4096)}
    safetensors.numpy.save_file(state, tmp_path / "vgg.safetensors")

    bgr = torch.tensor(cv2.imread(str(PORTRAIT))[:32, :32]).permute(2, 0, 1)[None].float()
    rgb = (bgr.flip(1) / 255 - torch.tensor([[[0.485]], [[0.456]], [[0.406]]])) / torch.tensor(
        [[[0.229]], [[0.224]], [[0.225]]]
    )
    theirs = torch.conv2d(rgb, *(torch.tensor(state[f"features.0.{part}"]) for part in ("weight", "bias")), padding=1)
    module = NetworkModule(VGG16, imagenet_start(tmp_path / "vgg.safetensors").weights)
    normalisation = VGG16.contract.normalisation
    ours = module.conv1_1((bgr - torch.tensor(normalisation.mean)[:, None, None]) * normalisation.scale, None)
    np.testing.assert_allclose(ours.detach(), theirs.relu(), atol=0.2)


def changed(before, after):
    return {name for name, value in before.weights.items() if not np.array_equal(value, after.weights[name])}


def test_fine_tuning_keeps_the_first_two_layers_and_the_norms_statistics(cli, labels, tmp_path):
    output = tmp_path / "m.safetensors"
    assert cli("train", labels, *SMALL, "--from", "slim", "--unguarded", "--steps", 2, "-o", output).status == 0
    names = changed(Checkpoint.load(BUNDLED_WEIGHTS), Checkpoint.load(output))
    assert names & {"down2.weight", "down4.weight", "down8.weight"} == {"down8.weight"}
    assert not any(name.endswith((".mean", ".variance")) for name in names)


@pytest.mark.parametrize(("left", "frozen"), [(2, True), (2000, False)])
def test_the_norms_are_frozen_only_for_the_last_steps_of_a_long_run(cli, labels, tmp_path, monkeypatch, left, frozen):
    start, output = replace(Checkpoint.load(BUNDLED_WEIGHTS), step=60_000), tmp_path / "m.safetensors"
    start.save(output)
    clock = iter((0, 0, 3600))
    monkeypatch.setattr(ProcessGroup, "largest", lambda *_: next(clock))
    budget = ("--steps", start.step + left, "--minutes", 60)
    assert cli("train", labels, *SMALL, "--resume", *budget, "-o", output).status == 0
    names = changed(start, Checkpoint.load(output))
    assert "down2.weight" in names
    assert any(name.endswith(".mean") for name in names) != frozen


@pytest.mark.parametrize("first", [0, 60_000])
@pytest.mark.parametrize(("minutes", "last_steps"), [(10, 90), (100, 500)])
def test_a_timed_run_ends_alike_whether_or_not_it_was_resumed(first, minutes, last_steps):
    at_a_step_a_second = [Run(minutes=minutes).is_ending(first, first + done, done) for done in range(60 * minutes)]
    assert sum(at_a_step_a_second) == pytest.approx(last_steps, abs=1)
