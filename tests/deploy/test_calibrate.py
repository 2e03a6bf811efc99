import cv2
import numpy as np
import pytest

from tests.support import GROUP, GROUP_FACES, NO_FACE, PORTRAIT
from trtface import Detector, TrtfaceError
from trtface.backends.fp32_check import FEWEST_FACES
from trtface.constants import BUNDLED_WEIGHTS
from trtface.deploy.calibrate import Settings, _keep_back, calibrate
from trtface.graph.calibration import Calibration
from trtface.graph.model import Model
from trtface.media.sampling import sample
from trtface.networks.checkpoint import Checkpoint

SMALL = Settings(size=(480, 320))


def test_a_calibration_file_makes_any_checkpoint_int8(cli, photos, tmp_path):
    assert cli("calibrate", photos, "--model", BUNDLED_WEIGHTS, "-o", tmp_path / "ranges").status == 0
    calibration = Calibration.load(tmp_path / "ranges")
    assert calibration.photos == 6
    assert min(calibration.comparisons[each].faces for each in ("int8", "fp16")) >= FEWEST_FACES
    with Detector(BUNDLED_WEIGHTS, backend="cpu", calib=tmp_path / "ranges") as detector:
        assert (detector.precision, len(detector(GROUP))) == ("int8", GROUP_FACES)


def test_calibration_and_inference_make_the_same_tensor(model, monkeypatch):
    seen = []
    monkeypatch.setattr("trtface.graph.runtimes.OnnxRuntime.__call__", lambda _, images: seen.append(images) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        calibrate(model, sample([GROUP], (640, 320), 1), Settings((640, 320), unchecked=True))
    with pytest.raises(ZeroDivisionError):
        Detector(model, backend="cpu", precision="fp16", max_side=640)(GROUP)
    np.testing.assert_array_equal(*seen, strict=True)


def with_a_loud_channel(layer, reader):
    """The same network, with one channel so large that INT8 has no steps left for the others."""
    checkpoint = Checkpoint.load(BUNDLED_WEIGHTS)
    for part in ("gain", "bias"):
        checkpoint.weights[f"{layer}.{part}"][:4] *= 300
    checkpoint.weights[f"{reader}.weight"][:, :4] /= 300
    return Model.from_checkpoint(checkpoint)


def test_a_sensitive_layer_is_kept_in_fp16(photos):
    calibration, _ = calibrate(with_a_loud_channel("inner8", "body8"), sample([photos], SMALL.size, 8), SMALL)
    assert calibration.float_layers == ("body8",)
    assert calibration.comparisons["int8"].clearly_lost == 0


def test_what_cannot_be_repaired_fails(model, photos, monkeypatch):
    monkeypatch.setattr("trtface.backends.fp32_check._MOST_SCORE_DRIFT", 0)
    with pytest.raises(TrtfaceError, match="even after repair"):
        calibrate(model, sample([photos], SMALL.size, 4), SMALL)


def test_the_only_photo_with_a_face_is_kept_back(model, tmp_path):
    portrait, coffee, group = (cv2.imread(str(path)) for path in (PORTRAIT, NO_FACE, GROUP))
    for index, image in enumerate((portrait, coffee, portrait[190:], group[260:])):
        cv2.imwrite(str(tmp_path / f"{index}.png"), image)
    rest, reference = _keep_back(model, sample([tmp_path], SMALL.size, 9), SMALL.size)
    assert reference.own_faces == 1
    assert [picture.name[-5:] for picture in rest] == ["1.png", "2.png", "3.png"]
