import json
import os
import pickle

import numpy as np
import pytest
import safetensors.numpy
import torch

from trtface import TrtfaceError
from trtface.constants import BUNDLED, BUNDLED_WEIGHTS
from trtface.networks.checkpoint import Checkpoint


def test_the_bundled_model_is_small_and_can_be_trained_on(tmp_path):
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 5e6
    checkpoint = Checkpoint.load(BUNDLED_WEIGHTS)
    checkpoint.save(tmp_path / "copy")
    copy = Checkpoint.load(tmp_path / "copy")
    assert (copy.step, copy.photos) == (checkpoint.step, checkpoint.photos)
    assert copy.step > 0
    assert len(copy.photos.hashes()) > 3000
    np.testing.assert_equal(copy.weights, checkpoint.weights)


@pytest.mark.parametrize("kind", ["ours", "zip", "legacy"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.999])
def test_a_truncated_checkpoint_is_refused(tmp_path, kind, kept):
    path = tmp_path / "model.pth"
    torch.save({"vgg.0.weight": torch.zeros(9999)}, path, _use_new_zipfile_serialization=kind == "zip")
    whole = (BUNDLED_WEIGHTS if kind == "ours" else path).read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(TrtfaceError, match="cut short"):
        Checkpoint.load(path)


@pytest.mark.parametrize("state", [torch.nn.Linear(3, 2).state_dict(), {"vgg.0.weight": torch.zeros(3)}, [1, 2]])
def test_another_network_is_refused(tmp_path, state):
    torch.save(state, tmp_path / "other.pth")
    with pytest.raises(TrtfaceError, match="another network"):
        Checkpoint.load(tmp_path / "other.pth")


@pytest.mark.parametrize("protocol", [None, 0, 2, 4, 5])
def test_a_pickle_that_holds_code_is_refused_and_not_run(tmp_path, protocol):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = tmp_path / "model.pth"
    if protocol is None:
        torch.save({"conv1_1.weight": Payload()}, path)
    else:
        path.write_bytes(pickle.dumps(Payload(), protocol))
    with pytest.raises(TrtfaceError, match=r"holds Python code|not a checkpoint" if protocol == 0 else "Python code"):
        Checkpoint.load(path)
    assert not (tmp_path / "ran").exists()


def test_a_later_format_says_to_upgrade(tmp_path):
    safetensors.numpy.save_file({}, tmp_path / "new", {"trtface": json.dumps({"format": 99})})
    with pytest.raises(TrtfaceError, match=r"format version 99.*Upgrade"):
        Checkpoint.load(tmp_path / "new")
