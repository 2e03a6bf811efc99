"""`build-engine`, with the real TensorRT for RTX."""

import json
import shutil
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest

from tests.support import GROUP, GROUP_FACES, ROOT, python
from trtface import TrtfaceError
from trtface.backends.fp32_check import FEWEST_FACES
from trtface.cli.parser import parse
from trtface.constants import BUNDLED_WEIGHTS
from trtface.engine.folder import Engine
from trtface.networks.checkpoint import Checkpoint

pytestmark = pytest.mark.usefixtures("rtx")


@pytest.mark.parametrize(("precision", "checks"), [("fp32", []), ("fp16", ["release"]), ("int8", ["release"])])
def test_real_plans_from_the_bundled_model(cli, tmp_path, precision, checks):
    result = cli("build-engine", "--precision", precision, "-o", tmp_path / "e")
    assert (result.status, result.out) == (0, "")
    engine = Engine.load(tmp_path / "e")
    assert len(engine.plan) > 500_000
    assert (engine.manifest.precision, engine.manifest.size, engine.manifest.gpu) == (precision, (640, 480), None)
    assert [(check.ran, check.made) for check in engine.manifest.checks] == [("graph", made) for made in checks]


def test_int8_from_photos_then_detect_with_it(cli, photos, tmp_path):
    arguments = ("build-engine", "--precision", "int8", "--calib", photos, "--size", "1024x512", "-o", tmp_path / "e")
    assert [cli(*arguments).status for _ in range(2)] == [0, 0]
    manifest = Engine.load(tmp_path / "e").manifest
    (check,) = manifest.checks
    assert (manifest.calibration.photos, check.made, check.comparison.faces >= FEWEST_FACES) == (6, "build", True)
    assert len(json.loads(cli("detect", GROUP, "--model", tmp_path / "e", "--json").out)["faces"]) == GROUP_FACES

    (tmp_path / "e/model.plan").write_bytes(b"cut")
    with pytest.raises(TrtfaceError, match=r"model\.plan is missing, cut short.*build-engine"):
        Engine.load(tmp_path / "e")


@pytest.mark.parametrize(("kind", "reason"), [("empty", "no photos"), ("black", "no faces"), ("broken", "bad.jpg")])
def test_a_bad_calibration_set_writes_nothing(cli, photos, tmp_path, kind, reason):
    (calib := tmp_path / "calib").mkdir()
    if kind == "black":
        for index in range(6):
            cv2.imwrite(str(calib / f"{index}.png"), np.full((480, 640, 3), index, np.uint8))
    if kind == "broken":
        shutil.copytree(photos, calib, dirs_exist_ok=True)
        (calib / "bad.jpg").write_text("oops")
    result = cli("build-engine", "--precision", "int8", "--calib", calib, "-o", tmp_path / "e")
    assert result.status == 1
    assert reason in result.err
    assert list(tmp_path.iterdir()) == [calib]


def test_fp16_that_overflows_is_refused(cli, tmp_path):
    checkpoint = Checkpoint.load(BUNDLED_WEIGHTS)
    for part, factor in (("down2.gain", 3e4), ("down4.weight", 1 / 3e4)):
        checkpoint.weights[part] *= factor
    checkpoint.save(tmp_path / "loud")
    result = cli("build-engine", tmp_path / "loud", "--precision", "fp16", "-o", tmp_path / "e")
    assert "FP16 loses too much" in result.err
    assert not (tmp_path / "e").exists()


@pytest.mark.parametrize("name", ["holiday.jpg", "manifest.json"])
def test_a_folder_of_other_files_is_never_replaced(cli, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert cli("build-engine", "-o", tmp_path).status == 1
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("stage", [b"calibrating", b"building"])
def test_ctrl_c_leaves_nothing(photos, tmp_path, stage):
    command = [sys.executable, ROOT / "tools/build_engine.py", "--calib", photos, "-o", tmp_path / "e"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        said = b""
        while stage not in said:
            said += (more := process.stderr.read1())
            assert more, said
        process.send_signal(signal.SIGINT)
        said += process.stderr.read()
    assert process.returncode == 130
    assert b"Interrupted" in said
    assert b"Traceback" not in said
    assert not any(tmp_path.iterdir())


def test_without_tensorrt_it_says_what_to_install(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    result = cli("build-engine", "-o", tmp_path / "e")
    assert result.status == 1
    assert "JetPack" in result.err
    assert ".[rtx]" in result.err


def test_recipes(cli, tmp_path):
    recipes = sorted((ROOT / "engines").glob("*.toml"))
    assert [path.stem for path in recipes] == ["agx-orin", "desktop", "orin-nano", "orin-nx"]
    for path in recipes:
        args = parse(["build-engine", "--recipe", str(path)])
        assert (args.output, args.precision) == (path.with_suffix(""), "int8")
    assert "JetPack" in cli("build-engine", "--recipe", recipes[0], "-o", tmp_path / "e").err
    assert cli("build-engine", "--recipe", recipes[1], "--precision", "fp16", "-o", tmp_path / "e").status == 0
    manifest = Engine.load(tmp_path / "e").manifest
    assert (manifest.precision, manifest.size) == ("fp16", (1920, 1088))


@pytest.mark.parametrize("text", ["precison = 'int8'", "size = 640", "precision = 'int4'", "size = '9x9'", "= broken"])
def test_a_bad_recipe_is_refused(cli, tmp_path, text):
    (tmp_path / "r.toml").write_text(text)
    result = cli("build-engine", "--recipe", tmp_path / "r.toml", "-o", tmp_path / "e")
    assert result.status in (1, 2)
    assert "error" in result.err


def test_the_export_tool(tmp_path):
    assert python(ROOT / "tools/export_onnx.py", "slim", "-o", tmp_path / "m.onnx").returncode == 0
    assert (tmp_path / "m.onnx").stat().st_size > 3e6
