"""The GPU runtime, against stand-ins for the driver and TensorRT."""

import gc
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from tests.support import GROUP, GROUP_FACES, PORTRAIT, PORTRAIT_FACE, assert_finds
from trtface import Detector, TrtfaceError


@pytest.fixture
def engine(jetson, cli, tmp_path):
    api = jetson()
    assert (
        cli("build-engine", "--precision", "fp32", "--size", "320x256", "--unchecked", "-o", tmp_path / "e").status == 0
    )
    return api, tmp_path / "e"


def test_same_faces_as_the_cpu_and_only_boxes_come_back(jetson, driver, model):
    jetson()
    with Detector(model, precision="fp32") as gpu, Detector(model, backend="cpu", precision="fp32") as cpu:
        assert gpu.backend == "tensorrt"
        before = driver.bytes_downloaded
        first = gpu(GROUP)
        assert driver.bytes_downloaded - before == 2000 * 20 + 4
        assert_finds(gpu(PORTRAIT), PORTRAIT_FACE)
        assert len(first) == GROUP_FACES
        np.testing.assert_allclose(first.boxes, cpu(GROUP).boxes, atol=0.01)


def test_a_built_engine_is_reused_until_it_is_damaged(jetson, model, monkeypatch, tmp_path):
    api = jetson()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for _ in range(2):
        with Detector(model, backend="tensorrt") as detector:
            assert detector.precision == "int8"
    assert len(api.builds) == 1
    next(tmp_path.rglob("model.plan")).write_bytes(b"cut")
    Detector(model, backend="tensorrt").close()
    assert len(api.builds) == 2


def test_threads_share_a_detector_and_closing_frees_everything(engine, driver):
    detector = Detector(engine[1])
    images = [cv2.imread(str(PORTRAIT)), cv2.imread(str(GROUP))[:256, 300:620]] * 2
    serial = detector(images)
    with ThreadPoolExecutor(4) as pool:
        for expected, faces in zip(serial, pool.map(detector, images), strict=True):
            assert_finds(faces, expected.boxes, 0.999)
        pool.submit(detector.close).result()
    detector.close()
    assert (len(driver.allocations), driver.freed_outside_context) == (0, 0)


def test_a_forgotten_detector_frees_its_memory_in_its_context(engine, driver):
    Detector(engine[1])
    gc.collect()
    assert (len(driver.allocations), driver.freed_outside_context) == (0, 0)


def test_a_failed_run_is_an_error_and_not_the_last_frames_faces(engine):
    api, folder = engine
    with Detector(folder) as detector:
        api.fail_to_run = True
        with pytest.raises(TrtfaceError, match="could not run the engine"):
            detector(PORTRAIT)
        api.fail_to_run = False
        assert_finds(detector(PORTRAIT), PORTRAIT_FACE)


def test_an_engine_from_another_tensorrt_or_of_another_precision_is_refused(engine, jetson):
    with pytest.raises(TrtfaceError, match="is fp32, not int8"):
        Detector(engine[1], precision="int8")
    jetson("11.4.0")
    with pytest.raises(TrtfaceError, match=r"10\.3\.0.*11\.4\.0.*build-engine"):
        Detector(engine[1])


def test_an_engine_folder_falls_back_to_the_cpu(engine, monkeypatch):
    with Detector(engine[1]) as gpu:
        expected = gpu(PORTRAIT)
    monkeypatch.setitem(sys.modules, "pycuda.driver", None)
    with Detector(engine[1]) as cpu:
        assert (cpu.backend, cpu.precision) == ("cpu", "fp32")
        assert_finds(cpu(PORTRAIT), expected.boxes, 0.999)


@pytest.mark.parametrize(
    ("version", "precision", "flags"),
    [
        ("8.6.2", "int8", {"TF32", "FP16", "INT8"}),
        ("8.6.2", "fp16", {"TF32", "FP16"}),
        ("10.3.0", "fp32", set()),
        ("11.4.0", "int8", {"TF32"}),
    ],
)
def test_each_version_builds_and_the_plan_is_checked(jetson, cli, tmp_path, version, precision, flags):
    api = jetson(version)
    result = cli("build-engine", "--precision", precision, "--workspace-mb", 64, "-o", tmp_path / "e")
    assert result.status == 0, result.err
    assert {flag.name for flag in api.builds[0].flags} == flags
    assert list(api.builds[0].pools.values()) == [64 << 20]
    check = json.loads((tmp_path / "e/manifest.json").read_text())["checks"][-1]
    assert (check["ran"], check["made"]) == ("plan", "build")
    assert check["comparison"]["faces"] >= 25


def test_a_plan_that_loses_faces_is_not_written(jetson, cli, tmp_path):
    jetson().damage = lambda output: output * np.float32(np.nan)
    result = cli("build-engine", "-o", tmp_path / "e")
    assert result.status == 1
    assert "the plan on the GPU" in result.err
    assert not any(tmp_path.iterdir())


def test_a_recipe_for_another_gpu_is_refused(jetson, cli, tmp_path):
    jetson()
    result = cli("build-engine", "--compute-capability", "8.9", "-o", tmp_path / "e")
    assert result.status == 1
    assert "for compute capability 8.9, and this Stand-in GPU has 8.7" in result.err
