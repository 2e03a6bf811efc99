"""No engine is kept unless its plan has found FP32's faces, on the stand-in GPU."""

import json
from dataclasses import replace

import cv2
import pytest

from tests.support import GROUP, PORTRAIT, PORTRAIT_FACE, assert_finds
from trtface import Detector, TrtfaceError, files
from trtface.backends.fp32_check import FEWEST_FACES, acceptable
from trtface.constants import BUNDLED_WEIGHTS
from trtface.engine.folder import Engine
from trtface.graph.calibration import Calibration, Comparison
from trtface.graph.model import Model
from trtface.networks.checkpoint import Checkpoint

GOOD = Comparison(9, 100, 5, 5, 1, 1, mean_iou=0.9, mean_score_drift=0.05, worst_score_drift=0.3)


def has_fp16_scales(graph):
    return graph.opset_import[0].version == 19


def is_int8(graph):
    return any(node.op_type == "QuantizeLinear" for node in graph.graph.node)


def cached():
    return [Engine.load(path.parent).manifest for path in files.cache_folder().glob("*/model.plan")]


@pytest.mark.parametrize(
    "change",
    [
        {"clearly_lost": 2},
        {"clearly_gained": 2},
        {"mean_iou": 0.89},
        {"mean_score_drift": 0.06},
        {"faces": FEWEST_FACES - 1, "clearly_lost": 0, "clearly_gained": 0},
    ],
)
def test_each_limit_alone_fails_the_check(change):
    assert acceptable(GOOD, 0.02)
    assert not acceptable(replace(GOOD, **change), 0.02)


@pytest.mark.parametrize("target", [["-o", "engine"], ["--cache"]])
def test_a_plan_that_is_a_little_wrong_is_not_kept(jetson, cli, tmp_path, monkeypatch, target):
    jetson("8.6.2").damage = lambda output: 0.6 * output
    monkeypatch.chdir(tmp_path)
    result = cli("build-engine", "--precision", "int8", *target)
    assert result.status == 1
    assert "the plan on the GPU" in result.err
    assert not any(tmp_path.iterdir())
    assert not cached()


def test_a_detector_caches_no_wrong_plan_and_says_why_it_uses_the_cpu(jetson, model, caplog, monkeypatch):
    monkeypatch.setattr("logging.Logger.callHandlers", lambda _, record: caplog.handler.handle(record))
    jetson().damage = lambda output: 0.6 * output
    with pytest.raises(TrtfaceError, match="FP16 loses too much"):
        Detector(model, backend="tensorrt", precision="fp16")
    assert Detector(model, precision="fp32").backend == "cpu"
    assert "FP32 loses too much" in caplog.messages[-1]
    assert not cached()


def test_auto_takes_fp16_if_no_int8_form_builds_and_remembers_it(jetson, model):
    api = jetson()
    api.cannot_build = is_int8
    assert [Detector(model, backend="tensorrt").precision for _ in range(2)] == ["fp16"] * 2
    assert len(api.builds) == 3
    ((check,),) = (manifest.checks for manifest in cached())
    assert (check.ran, check.comparison.faces >= FEWEST_FACES) == ("plan", True)
    with pytest.raises(TrtfaceError, match="Could not find any implementation"):
        Detector(model, backend="tensorrt", precision="int8")


@pytest.mark.parametrize(
    ("version", "fault", "flags"),
    [("10.16.2", "cannot_build", {"TF32", "FP16", "INT8"}), ("11.4.0", "builds_wrongly", {"TF32"})],
)
def test_the_other_int8_form_is_built_and_named(jetson, cli, tmp_path, version, fault, flags):
    api = jetson(version)
    setattr(api, fault, has_fp16_scales)
    if fault == "builds_wrongly":
        api.damage = lambda output: 0.6 * output
    result = cli("build-engine", "--precision", "int8", "-o", tmp_path / "e")
    assert result.status == 0, result.err
    assert [{flag.name for flag in config.flags} for config in api.builds] == [{"TF32"}, flags]
    assert json.loads(cli("inspect", tmp_path / "e", "--json").out)["int8_form"] == "fp32-scales"
    assert_finds(Detector(tmp_path / "e", backend="tensorrt")(PORTRAIT), PORTRAIT_FACE)


def test_a_handful_of_faces_is_made_up_to_the_minimum(cli, tmp_path):
    for index in range(4):
        cv2.imwrite(str(tmp_path / f"{index}.png"), cv2.imread(str(PORTRAIT))[index:])
    result = cli("calibrate", tmp_path, "--method", "minmax", "--max-loss", 0.1, "-o", tmp_path / "ranges.json")
    assert f"needs {FEWEST_FACES} faces, and the photos kept back for it hold 1," in result.err
    assert min(each.faces for each in Calibration.load(tmp_path / "ranges.json").comparisons.values()) >= FEWEST_FACES


def test_a_stored_check_on_a_handful_of_faces_is_made_again(jetson, cli, model, tmp_path):
    jetson()
    broken = {name: 300 * limit for name, limit in model.calibration.ranges.items()}
    few = replace(GOOD, faces=3, clearly_lost=0, clearly_gained=0)
    replace(model.calibration, ranges=broken, comparisons={"int8": few}).save(tmp_path / "ranges.json")
    result = cli("build-engine", "--calib", tmp_path / "ranges.json", "-o", tmp_path / "e")
    assert "INT8 loses too much against FP32 (only its graph" in result.err


def test_a_model_that_finds_no_faces_gets_no_unproven_engine(jetson):
    api, checkpoint = jetson(), Checkpoint.load(BUNDLED_WEIGHTS)
    blind = Model.from_checkpoint(checkpoint)
    with pytest.raises(TrtfaceError, match=f"must be checked on {FEWEST_FACES} faces.*--unchecked"):
        Detector(replace(blind, spec=replace(blind.spec, threshold=1.0)), backend="tensorrt")
    assert not api.builds


@pytest.mark.parametrize(
    ("file", "options"), [("scrfd/scrfd_2.5g_kps.onnx", []), ("yunet/yunet_n_dynamic.onnx", ["--plugin"])]
)
def test_an_imported_model_is_proven_too(jetson, cli, data, tmp_path, monkeypatch, file, options):
    jetson()
    monkeypatch.setattr("trtface.engine.builder.compile_plugin", lambda *_: b"library")
    result = cli("build-engine", data / file, *options, "--size", "1024x512", "-o", tmp_path / "e")
    assert result.status == 0, result.err
    faces, expected = Detector(tmp_path / "e", backend="tensorrt")(GROUP), Detector(data / file, backend="cpu")(GROUP)
    assert_finds(faces, expected.boxes, 0.95)
    assert faces.landmarks.shape == expected.landmarks.shape


def test_a_plugin_that_keeps_few_faces_is_not_blamed_for_the_rest(jetson, cli, tmp_path, monkeypatch):
    jetson()
    monkeypatch.setattr("trtface.engine.builder.compile_plugin", lambda *_: b"library")
    result = cli("build-engine", "--plugin", "--max-faces", 5, "--size", "320x256", "-o", tmp_path / "e")
    assert result.status == 0, result.err
    assert Engine.load(tmp_path / "e").manifest.checks[-1].comparison.faces >= FEWEST_FACES
