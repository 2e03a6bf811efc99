"""The GPU runtime, against stand-ins for the driver and TensorRT."""

import gc
import json
import multiprocessing
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.support import GROUP, GROUP_FACES, PORTRAIT, PORTRAIT_FACE, ROOT, assert_finds, python
from tools.gpu_check.frames import LAYOUTS, OnDevice, to_nv12
from trtface import NV12, Detector, TrtfaceError
from trtface.backends.fp32_check import FEWEST_FACES
from trtface.engine import builder
from trtface.engine.gpu import Gpu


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
        assert driver.bytes_downloaded - before < 2000 * 61  # at most a box, a score and five points a face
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
    assert (driver.heap.live, driver.libcuda.objects, driver.freed_outside_context) == ({}, {}, 0)


def test_a_forgotten_detector_frees_its_memory_in_its_context(engine, driver):
    Detector(engine[1])
    gc.collect()
    assert (driver.heap.live, driver.libcuda.objects, driver.freed_outside_context) == ({}, {}, 0)


def test_a_failed_run_is_an_error_and_not_the_last_frames_faces(engine):
    api, folder = engine
    with Detector(folder) as detector:
        for start in (detector.stopwatch.stop, detector.stopwatch.start):  # during a capture, then in plain launches
            start()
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
    manifest = json.loads((tmp_path / "e/manifest.json").read_text())
    assert manifest["int8_form"] == {("8.6.2", "int8"): "fp32-scales", ("11.4.0", "int8"): "fp16-scales"}.get(
        (version, precision)
    )
    check = manifest["checks"][-1]
    assert (check["ran"], check["made"]) == ("plan", "build")
    assert check["comparison"]["faces"] >= FEWEST_FACES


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
    assert "for compute capability 8.9, and this Orin has 8.7" in result.err


@pytest.fixture
def portrait():
    return cv2.imread(str(PORTRAIT))


@pytest.mark.parametrize("integrated", [0, 1])
def test_a_frame_is_one_graph_launch_and_allocates_nothing(engine, driver, portrait, integrated):
    driver.gpu.integrated = integrated
    with Detector(engine[1]) as detector:
        detector([portrait]), detector(portrait)
        before = driver.calls_queued, driver.libcuda.launches, driver.heap.made
        driver.bytes_uploaded = 0
        assert_finds(detector(portrait[:, ::-1]), [[242, 60, 332, 175]])
        assert (driver.calls_queued - 1, driver.libcuda.launches - 1, driver.heap.made) == before
        assert driver.bytes_uploaded == 256 + portrait.size  # the table of jobs, and each pixel once


def test_every_layout_finds_the_face_on_either_backend(engine, portrait):
    for backend in ("tensorrt", "cpu"):
        with Detector(engine[1], backend=backend) as detector:
            for convert in LAYOUTS.values():
                assert_finds(detector(convert(portrait)), PORTRAIT_FACE)


def test_a_frame_on_the_gpu_is_read_in_place_after_its_stream(engine, driver, portrait):
    with Detector(engine[1]) as detector, (gpu := Gpu()).current():
        maker, whole = driver.Stream(), OnDevice(gpu, portrait)
        late = OnDevice(gpu, np.zeros_like(portrait), maker.handle)
        driver.memcpy_dtod_async(int(late.memory), int(whole.memory), whole.memory.block.size, maker)
        driver.bytes_uploaded = 0
        for frame in (late, whole, whole, NV12(OnDevice(gpu, to_nv12(portrait).data))):
            assert_finds(detector(frame), PORTRAIT_FACE)
        assert driver.bytes_uploaded == 4 * 256  # the table of jobs alone
        with pytest.raises(TrtfaceError, match="on a GPU, and the backend is not"):
            Detector(engine[1], backend="cpu")(whole)
        for change, reason in (
            ({"data": (4096, False)}, "not on GPU 0"),
            ({"strides": (512, 1, 512**2)}, "contiguous"),
        ):
            whole.__cuda_array_interface__ |= change
            with pytest.raises(TrtfaceError, match=reason):
                detector(whole)


def test_a_batch_equals_its_frames_alone(jetson, cli, tmp_path, portrait, driver):
    jetson()
    cli("build-engine", "--precision", "fp32", "--size", "320x256", "--batch", 3, "--unchecked", "-o", tmp_path / "e")
    frames = [portrait, cv2.imread(str(GROUP))[:256, 300:620], portrait[:300, 100:], cv2.resize(portrait, (2600, 2600))]
    with Detector(tmp_path / "e") as detector:
        for frame, faces in zip(frames, detector(frames), strict=True):
            assert_finds(faces, detector(frame).boxes, 0.999)
    with pytest.raises(TrtfaceError, match="--batch 4"):
        Detector(tmp_path / "e", batch=4)


def test_a_large_photo_goes_up_once_for_all_its_passes(jetson, driver, model, portrait):
    jetson()
    photo = cv2.resize(portrait, (900, 900))
    with Detector(model, precision="fp32") as gpu, Detector(model, backend="cpu", precision="fp32") as cpu:
        driver.bytes_uploaded = 0
        assert_finds(gpu(photo), cpu(photo).boxes, 0.9)
        assert photo.size < driver.bytes_uploaded < 1.01 * photo.size


def test_a_stream_overlaps_two_lanes_and_keeps_its_order(engine, driver, clip):
    with Detector(engine[1]) as gpu, Detector(engine[1], backend="cpu") as cpu:
        for (frame, faces), (same, expected) in zip(gpu.stream(clip), cpu.stream(clip), strict=True):
            assert frame.index == same.index
            assert_finds(faces, expected.boxes, 0.95)
        assert len(driver.streams) == 3  # with the default one


def test_a_network_that_cannot_be_captured_still_runs(engine, caplog, monkeypatch):
    monkeypatch.setattr("logging.Logger.callHandlers", lambda _, record: caplog.handler.handle(record))
    engine[0].synchronises = True
    with Detector(engine[1], backend="tensorrt") as detector:
        for _ in range(3):
            assert_finds(detector(PORTRAIT), PORTRAIT_FACE)
    assert ["without a CUDA graph" in message for message in caplog.messages] == [True]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_gets_a_clear_error(engine):
    def child():
        for attempt in (lambda: detector(PORTRAIT), lambda: Detector(engine[1])):
            with pytest.raises(TrtfaceError, match="spawn"):
                attempt()
        detector.close()

    with Detector(engine[1]) as detector:
        (process := multiprocessing.get_context("fork").Process(target=child)).start()
        process.join(60)
        assert process.exitcode == 0
        assert_finds(detector(PORTRAIT), PORTRAIT_FACE)


@pytest.mark.parametrize("ending", ["", "raise ValueError", "a.close(); a.close()"])
def test_the_process_exits_with_nothing_pushed_or_held(engine, host_kernels, ending):
    code = f"""
import atexit, sys, trtface
from tests.stand_ins import driver, libcuda, tensorrt
from trtface.backends.gpu import libcuda as calls
sys.modules["pycuda.driver"] = cuda = driver.Driver({str(host_kernels)!r})
sys.modules["tensorrt"], library = tensorrt.make_tensorrt(cuda, "10.3.0"), libcuda.Libcuda(cuda)
calls.open_library = lambda: library
import weakref
keep = weakref.finalize(sys, lambda: print(cuda.depth, len(cuda.heap.live), cuda.freed_outside_context))
a, b = (trtface.Detector({str(engine[1])!r}, backend="tensorrt") for _ in range(2))
{ending}
"""
    assert python("-c", code, cwd=ROOT).stdout == "0 0 0\n"


def test_the_cache_is_filled_beforehand_and_follows_the_gpu_and_tensorrt(jetson, driver, cli, model):
    api = jetson()
    assert cli("build-engine", "--cache").status == 0
    Detector().close()
    assert len(api.builds) == 1
    driver.gpu.multiprocessors = 16
    Detector().close()
    Detector(model.calibrated(replace(model.calibration, method="other"))).close()
    assert [config.timings for config in api.builds] == [b"", b"", b"timings"]
    api = jetson("11.4.0")
    Detector().close()
    assert len(api.builds) == 1


def test_two_starts_at_once_build_once(jetson, model):
    api = jetson()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: Detector(model, precision="fp32").close(), range(2)))
    assert len(api.builds) == 1


@pytest.mark.parametrize(("integrated", "megabytes"), [(1, 512), (0, 2048)])
def test_the_workspace_is_sized_to_the_device(jetson, driver, cli, tmp_path, integrated, megabytes):
    api, driver.gpu.integrated = jetson(), integrated
    cli("build-engine", "--unchecked", "-o", tmp_path / "e")
    assert list(api.builds[0].pools.values()) == [megabytes << 20]


def test_a_gpu_without_fast_int8(jetson, driver, cli, tmp_path):
    jetson()
    driver.gpu.capability = (6, 2)
    assert "no fast INT8" in cli("build-engine", "--precision", "int8", "-o", tmp_path / "e").err
    assert "FP16" in cli("build-engine", "--unchecked", "-o", tmp_path / "e").err


@pytest.mark.parametrize("fault", ["another device", "cut short"])
def test_a_refusal_gives_the_command_that_fixes_it(engine, driver, cli, fault):
    folder = engine[1]
    if fault == "cut short":
        (folder / "model.plan").write_bytes(b"cut")
    driver.gpu.multiprocessors = 16
    refusal = cli("detect", PORTRAIT, "--model", folder).err
    assert all(side in refusal for side in (["3 bytes"] if fault == "cut short" else ["8 multi", "16 multi"]))
    assert cli(*shlex.split(refusal.split("`")[1])[1:]).status == 0
    assert cli("detect", PORTRAIT, "--model", f"{folder}-rebuilt", "--backend", "tensorrt").out.endswith("1 face\n")


def test_inspect(engine, driver, cli):
    told = json.loads(cli("inspect", engine[1], "--json").out)
    assert (told["fits"], told["layers"]["read_from"], list(told["layers"]["counts"])) == (True, "plan", ["fp32"])
    assert told["smallest_face"]["1920x1080"] == 60
    driver.gpu.name = "Thor"
    assert "fits here      no." in cli("inspect", engine[1]).out


def test_a_plan_that_ends_in_the_plugin(jetson, cli, tmp_path, monkeypatch, detector):
    jetson()
    monkeypatch.setattr(builder, "compile_plugin", lambda *_: b"library")
    result = cli("build-engine", "--plugin", "--size", "1024x512", "--max-faces", 40, "-o", tmp_path / "e")
    assert "the plan on the GPU" in result.err
    assert result.status == 0
    with Detector(tmp_path / "e") as plugin:
        assert_finds(faces := plugin(GROUP), detector(GROUP).boxes, 0.85)
    with Detector(tmp_path / "e", threshold=float(faces.scores[9:11].mean())) as stricter:
        assert len(stricter(GROUP)) == 10
    with pytest.raises(TrtfaceError, match="Only a higher threshold"):
        Detector(tmp_path / "e", threshold=0.1)
