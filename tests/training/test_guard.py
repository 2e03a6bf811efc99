import itertools
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from tests.support import PORTRAIT, PORTRAIT_FACE, assert_finds
from trtface import Detector
from trtface.constants import BUNDLED_WEIGHTS
from trtface.labels.photo import LabelledPhoto
from trtface.networks.checkpoint import Checkpoint
from trtface.training.guard import Guard, keep_back
from trtface.training.window import PhotoSet


def portrait(box=PORTRAIT_FACE):
    return LabelledPhoto("a.jpg", PORTRAIT, np.float32(box), np.array([False]))


@pytest.fixture(scope="module")
def bundled():
    return Checkpoint.load(BUNDLED_WEIGHTS)


@pytest.mark.parametrize(("count", "expected"), [(4, 0), (5, 1), (100, 20), (10_000, 143)])
def test_photos_are_kept_back_in_runs_and_none_is_lost(count, expected):
    [rest], kept = keep_back([PhotoSet(range(count), 3)])
    assert (len(kept), rest.weight) == (expected, 3)
    assert sorted([*kept, *rest.photos]) == list(range(count))
    assert count != 100 or kept[:6] == [20, 21, 22, 23, 24, 45]


def test_weights_that_do_worse_are_not_kept(bundled):
    guard = Guard(bundled, [portrait()], 1)
    ruined = replace(
        bundled,
        weights={name: -9 * value * ("weight" in name) + value for name, value in bundled.weights.items()},
        step=7,
    )
    chosen = guard(ruined)
    assert guard.before == guard.after == 1
    assert (chosen.weights is bundled.weights, chosen.step) == (True, 7)


def test_weights_that_do_better_are_kept_but_only_part_of_the_way(bundled):
    """The labels here are whole heads, and the trained weights give such boxes."""
    weights = {name: value.copy() for name, value in bundled.weights.items()}
    for level in bundled.network.contract.levels:
        weights[f"{level.name}.bias"][2:4] += 5
    guard = Guard(bundled, [portrait([[145, 20, 305, 215]])], 1)
    chosen = guard(replace(bundled, weights=weights))
    assert guard.before < 0.5 < guard.after
    moved = chosen.weights["stride32.bias"][2] - bundled.weights["stride32.bias"][2]
    assert moved == pytest.approx(2.5)


def test_however_far_training_goes_the_output_stays_near_the_start(bundled, monkeypatch):
    scores = itertools.count()
    monkeypatch.setattr(Guard, "_average_precision", lambda *_: next(scores))
    chosen = Guard(bundled, [], 1)(replace(bundled, weights={name: 3 * each for name, each in bundled.weights.items()}))
    np.testing.assert_allclose(chosen.weights["body8.weight"], 1.012 * bundled.weights["body8.weight"], rtol=1e-4)


def test_a_run_on_wrong_labels_says_so_and_leaves_a_model_that_works(cli, tmp_path):
    for index in range(5):
        shutil.copy(PORTRAIT, tmp_path / f"{index}.jpg")
    rows = [f"{index}.jpg\n1\n{'180 60 90 115' if index == 4 else '300 350 150 150'}\n" for index in range(5)]
    (tmp_path / "labels.txt").write_text("".join(rows))
    output, small = tmp_path / "m.safetensors", ("--crop", 160, "--batch", 2, "--threads", 1, "--steps", 30)
    result = cli("train", tmp_path / "labels.txt", "--from", "slim", "--rate", 3, *small, "-o", output)
    assert re.search("Keeping 1 photos back.*AP was 1.000 before, and is 1.000 after.*did not help", result.err, re.S)
    assert_finds(Detector(output, backend="cpu")(PORTRAIT), PORTRAIT_FACE)


def test_eval_scores_landmarks(cli, detector, tmp_path):
    points = detector(PORTRAIT).landmarks
    off = points[0] + (0, 0.25 * np.linalg.norm(points[0, 0] - points[0, 1]))
    shutil.copy(PORTRAIT, tmp_path / "a.jpg")
    (tmp_path / "label.txt").write_text(f"# a.jpg\n180 60 90 115 {' '.join(map(str, off.ravel()))}\n")
    scores = json.loads(cli("eval", "labels", tmp_path / "label.txt", "--json").out)
    assert scores["landmark_error"] == pytest.approx(0.25, abs=0.01)
