import json

import cv2
import numpy as np
import pytest

from tests.support import GROUP, GROUP_FACES
from trtface import Detections
from trtface.constants import BUNDLED_CALIBRATION, BUNDLED_WEIGHTS
from trtface.graph.comparison import Tally, difference


def faces(*pairs):
    return Detections(np.float32([[x, 0, x + 10, 10] for x, _ in pairs]), np.float32([score for _, score in pairs]))


def test_losses_gains_and_drift_by_hand():
    reference = faces((0, 0.9), (20, 0.8), (40, 0.52), (60, 0.42))
    candidate = faces((80, 0.95), (1, 0.8), (40, 0.48))
    tally = Tally()
    tally.add(difference(reference, candidate, (0.5, 0.5)))
    result = tally.comparison()
    assert (result.faces, result.lost, result.clearly_lost, result.gained, result.clearly_gained) == (3, 2, 1, 1, 1)
    assert (result.mean_score_drift, result.worst_score_drift) == pytest.approx((0.07, 0.1))
    assert result.mean_iou == pytest.approx((9 / 11 + 1) / 2, abs=1e-3)


def test_int8_against_fp32_is_the_default(cli):
    result = json.loads(cli("compare", GROUP, "--json").out)
    assert (result["faces"], result["lost"], result["gained"]) == (GROUP_FACES, 0, 0)
    assert 0 < result["mean_score_drift"] < 0.03


def test_what_shrinking_loses_is_drawn_in_red(cli, photos, tmp_path):
    result = cli("compare", photos, "--max-side", 64, "--reference-max-side", 0, "--json", "-o", tmp_path / "worst.png")
    assert json.loads(result.out)["clearly_lost"] > 40
    sheet = cv2.imread(str(tmp_path / "worst.png"))
    assert (sheet[60:540, :640] == (60, 60, 255)).all(axis=2).sum() > 1000


def test_both_models_are_named(cli):
    title = cli("compare", GROUP, "--model", BUNDLED_WEIGHTS, "--precision", "fp32", "--reference-model", "slim").out
    assert title.startswith(f"{BUNDLED_WEIGHTS} in fp32 on cpu against slim in fp32 on cpu: ")


@pytest.mark.parametrize("limit", [1e30, 1e-30])
def test_absurd_ranges_are_refused(cli, tmp_path, limit):
    calibration = json.loads(BUNDLED_CALIBRATION.read_text())
    (tmp_path / "a.json").write_text(json.dumps(calibration | {"ranges": dict.fromkeys(calibration["ranges"], limit)}))
    result = cli("compare", GROUP, "--calib", tmp_path / "a.json")
    assert (result.status, f"is {limit:g}, outside" in result.err) == (1, True)
