"""What each frame costs in calls to the stand-in driver, from `build-engine` to boxes."""

from typing import NamedTuple

import cv2
import numpy as np
import pytest

from tests.stand_ins.tensorrt import RTX_VERSION
from tests.support import GROUP, PORTRAIT, PORTRAIT_FACE, assert_finds
from tools.gpu_check.frames import LAYOUTS
from trtface import Detector
from trtface.backends.gpu.letterbox import MOST_BATCHES


class Calls(NamedTuple):
    graph_launches: int
    all_launches: int
    waits: int
    allocations: int = 0
    shape_changes: int = 0
    captures: int = 0

    @staticmethod
    def counter(driver, api):
        """Gives a function that says what has happened since."""

        def totals():
            launches = driver.libcuda.launches, driver.calls_queued
            return np.array([*launches, driver.waits, driver.heap.made, api.shape_changes, driver.libcuda.captures])

        before = totals()
        return lambda: Calls(*(totals() - before).tolist())


def scene(width, height):
    """Small faces for the full-size passes and, if there is room, a large one for the shrunk pass."""
    frame, side = np.zeros((height, width, 3), np.uint8), min(height, 1080)
    frame[:side, :side] = cv2.resize(cv2.imread(str(PORTRAIT))[:240, 110:350], (side, side))
    frame[-200:, -160:] = cv2.imread(str(GROUP))[20:220, 520:680]
    return frame


@pytest.mark.parametrize(
    ("size", "version", "integrated"),
    [
        ((640, 480), "11.4.0", 0),
        ((1280, 720), "8.6.2", 1),
        ((1280, 720), RTX_VERSION, 0),
        ((1920, 1080), "10.3.0", 1),
        ((3840, 2160), "10.16.2", 1),
    ],
)
def test_every_frame_of_a_stream_is_one_graph_launch(
    jetson, driver, cli, model, monkeypatch, size, version, integrated
):
    api, driver.gpu.integrated = jetson(version), integrated
    assert cli("build-engine", "--cache", "--precision", "fp32").status == 0
    frames, since_ready = [scene(*size), *[np.zeros_like(scene(*size))] * 3], []
    with Detector(model, precision="fp32") as gpu, Detector(model, backend="cpu", precision="fp32") as cpu:
        expect = gpu.expect
        monkeypatch.setattr(
            gpu, "expect", lambda *size: (expect(*size), since_ready.append(Calls.counter(driver, api)))
        )
        found = [faces for _, faces in gpu.stream(iter(frames))]
        assert since_ready[0]() == Calls(graph_launches=4, all_launches=4, waits=4)
        assert_finds(found[0], cpu(frames[0]).boxes, 0.97)
        assert len(found[0]) > 4
        assert not any(map(len, found[1:]))
    assert (len(api.builds), api.loads, len(driver.heap.live)) == (1, 3, 0)  # to count its layers, prove it, and run it


def test_unannounced_frames_in_any_layout_are_one_launch_from_the_second_on(jetson, driver, model):
    api, frame = jetson(), np.zeros((720, 1280, 3), np.uint8)
    with Detector(model, precision="fp32") as detector:
        detector(frame)
        for convert in LAYOUTS.values():
            first = Calls.counter(driver, api)
            detector(convert(frame))
            assert (first().graph_launches, first().waits, first().allocations, first().shape_changes) == (1, 1, 0, 0)
            second = Calls.counter(driver, api)
            detector(convert(frame))
            assert second() == Calls(graph_launches=1, all_launches=1, waits=1)


def test_more_shapes_than_contexts_take_turns(jetson, driver, model):
    jetson()
    portrait = cv2.imread(str(PORTRAIT))
    with Detector(model, precision="fp32") as detector:
        for index in [0, 0, *range(1, MOST_BATCHES + 2), 0, 0]:
            crop = portrait[: 224 + index % 4 * 32, : 320 + index // 4 * 32]
            assert_finds(detector(crop), PORTRAIT_FACE)
    assert driver.libcuda.objects == {}


def test_a_batch_of_frames_with_two_shapes_each_is_one_launch(jetson, driver, model):
    api, frames = jetson("8.6.2"), [scene(800, 544), scene(800, 544)[:, ::-1]]
    with Detector(model, precision="fp32", batch=2) as detector:
        alone = [detector(frame) for frame in frames]
        detector(frames)
        calls = Calls.counter(driver, api)
        for faces, expected in zip(detector(frames), alone, strict=True):
            assert_finds(faces, expected.boxes, 0.999)
        assert (calls().graph_launches, calls().waits) == (1, 1)
