"""Pipelines. A stand-in for OpenCV's capture shows what a Jetson would be asked to run."""

import cv2
import numpy as np
import pytest

from tests.media.clips import walking, walking_face, write_clip
from tests.support import assert_finds
from tools.gpu_check.frames import to_nv12
from trtface.media.inputs import gstreamer, naming
from trtface.pixels import Layout


@pytest.fixture
def pipelines(monkeypatch):
    asked, supply = [], walking()

    class Capture:
        def __init__(self, text, api, settings):
            assert api == cv2.CAP_GSTREAMER
            asked.append(text)
            convert = (
                (lambda bgr: to_nv12(bgr).data) if "NV12" in text else lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)
            )
            frames = iter([(True, convert(image)) for image in supply])
            self.read, self.get, self.release = lambda: next(frames, (False, None)), lambda _: 25, lambda: None

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    monkeypatch.setattr(gstreamer, "opencv_has_gstreamer", lambda: True)
    monkeypatch.setattr(naming, "_hardware_decoder", lambda: True)
    return asked, supply


@pytest.mark.parametrize("source", ["csi://1", "videotestsrc ! appsink"])
def test_an_opencv_without_gstreamer_is_named(cli, monkeypatch, source):
    monkeypatch.setattr(gstreamer, "opencv_has_gstreamer", lambda: False)
    result = cli("detect", source)
    assert result.status == 1
    assert "needs GStreamer" in result.err


def test_a_ribbon_camera_gives_bgrx_with_no_conversion_on_the_cpu(detector, pipelines):
    frame, faces = next(detector.stream("csi://1"))
    assert (frame.pixels.layout, frame.image.shape, len(faces)) == (Layout.BGRX, (240, 320, 3), 1)
    assert "sensor-id=1" in pipelines[0][0]
    assert "videoconvert" not in pipelines[0][0]


def test_a_recorded_pipeline_drops_nothing_and_may_give_nv12(detector, pipelines):
    results = list(detector.stream("filesrc location=a.mp4 ! decodebin ! video/x-raw,format=NV12 ! appsink drop=true"))
    assert [frame.pixels.layout for frame, _ in results] == [Layout.NV12] * 12
    assert_finds(results[-1][1], walking_face(11))
    assert "drop" not in pipelines[0][0]


def test_an_address_cannot_add_to_the_pipeline(detector, pipelines):
    next(detector.stream('rtsp://127.0.0.1/a" ! filesink location=x \\'))
    assert 'location="rtsp://127.0.0.1/a%22%20%21%20filesink%20location=x%20%5C" ' in pipelines[0][0]


@pytest.mark.parametrize("decoded", [12, 5, 0])
def test_a_file_on_the_hardware_decoder_keeps_every_frame(detector, pipelines, tmp_path, decoded):
    times = [index**2 * 10 for index in range(12)]
    source = write_clip(tmp_path / 'a" ! b.mp4', [np.rot90(image) for image in walking()], times, rotation=-90)
    del pipelines[1][decoded:]
    results = list(detector.stream(source))
    assert [1000 * frame.time for frame, _ in results] == pytest.approx(times)
    assert [frame.pixels.layout for frame, _ in results] == [Layout.BGRX] * decoded + [Layout.BGR] * (12 - decoded)
    assert "a%22%20%21%20b.mp4" in pipelines[0][0]
    assert "nvv4l2decoder ! nvvidconv flip-method=3" in pipelines[0][0]  # a quarter turn clockwise
