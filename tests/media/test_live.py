"""Cameras and streams. The RTSP tests use a real server, on loopback."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from fractions import Fraction
from itertools import count, islice

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.media.clips import walking
from tests.support import lacking
from trtface import TrtfaceError
from trtface.errors import hide_passwords
from trtface.media.inputs import live
from trtface.media.inputs.naming import sources_by_name

PASSWORD = "hunter2secret"


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(live, "_PAUSE", 0.05)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if shutil.which("mediamtx") is None:
        lacking("mediamtx, an RTSP server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    settings |= {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"], "paths": {"all_others": None}}
    settings["authInternalUsers"] = [
        {"user": "me", "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
    ]
    (folder := tmp_path_factory.mktemp("rtsp")).joinpath("mediamtx.yml").write_text(json.dumps(settings))
    with subprocess.Popen(["mediamtx"], cwd=folder, stdout=subprocess.PIPE) as process:
        assert any(b"[RTSP]" in line for line in process.stdout)
        threading.Thread(target=process.stdout.read, daemon=True).start()
        yield f"rtsp://me:{PASSWORD}@127.0.0.1:{port}/"
        process.kill()


@contextmanager
def publishing(url):
    """25 frames a second, for at most a minute. Setting the event that it gives stalls them."""
    stop, stall, started, images = threading.Event(), threading.Event(), threading.Event(), walking()

    def publish():
        with av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as container:
            stream = container.add_stream(
                "libx264", 25, options={"tune": "zerolatency", "preset": "ultrafast", "g": "5"}
            )
            stream.codec_context.width, stream.codec_context.height = 320, 240
            for index in range(1500):
                if not stall.is_set():
                    frame = av.VideoFrame.from_ndarray(images[index % 12], "bgr24")
                    frame.pts, frame.time_base = index, Fraction(1, 25)
                    container.mux(stream.encode(frame))
                    started.set()
                if stop.wait(0.04):
                    return

    (thread := threading.Thread(target=publish)).start()
    try:
        assert started.wait(20)
        yield stall
    finally:
        stop.set()
        thread.join()


def test_a_slow_reader_gets_the_newest_frame_and_a_count_of_drops(detector, server):
    with publishing(server + "slow"):
        frames = []
        for frame, faces in islice(detector.stream(server + "slow"), 5):
            assert len(faces) == 1
            frames.append(frame)
            time.sleep(0.3)
    assert [frame.index - frame.dropped for frame in frames] == [0, 1, 2, 3, 4]
    assert frames[-1].dropped > 8
    assert all(frame.delay > 0 and PASSWORD not in frame.source for frame in frames)


@pytest.mark.parametrize("reconnects", [200, None])
def test_it_reconnects_when_the_camera_comes_back(detector, server, reconnects):
    results = detector.stream(server + "back", reconnects=reconnects)
    with publishing(server + "back"):
        first, _ = next(results)
    time.sleep(0.3)
    with publishing(server + "back"):
        back = time.monotonic()
        later = next(frame for frame, _ in results if frame.captured > back)
    results.close()
    assert later.index > first.index


def test_a_stall_times_out_and_the_recording_is_kept(cli, server, tmp_path, detector):
    with publishing(server + "stall") as stall:
        threading.Timer(3, stall.set).start()
        result = cli("detect", server + "stall", "--timeout", 0.7, "--reconnects", 1, "-o", tmp_path / "a.mp4")
    assert result.status == 1
    assert "1 reconnections did not help" in result.err
    assert PASSWORD not in result.out + result.err
    assert len(list(detector.stream(tmp_path / "a.mp4"))) > 2


def test_a_wrong_password_is_named_and_not_shown(cli, server):
    result = cli("detect", server.replace(PASSWORD, "wr0ng") + "any")
    assert result.status == 1
    assert "user name or password" in result.err
    assert "wr0ng" not in result.err


def test_two_cameras_and_one_that_fails(detector, server):
    errors = []
    with publishing(server + "a"), publishing(server + "b"):
        results = detector.stream([server + name for name in ("a", "gone", "b")], reconnects=0, on_error=errors.append)
        names = set()
        for frame, _ in islice(results, 500):
            names.add(frame.source[-1])
            if len(names) == 2 and errors:
                break
        results.close()
    assert (names, len(errors)) == ({"a", "b"}, 1)


def test_ctrl_c_leaves_a_recording_that_plays_at_the_right_speed(server, tmp_path, detector):
    command = [sys.executable, "-m", "trtface", "detect", server + "c", "--json", "--blur", "-o", tmp_path / "a.mp4"]
    with publishing(server + "c"), subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        lines = list(islice(process.stdout, 25))
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
        said = process.stderr.read()
    assert (process.returncode, b"dropped; capture to boxes" in said) == (0, True), said
    assert PASSWORD.encode() not in b"".join(lines) + said
    times = [frame.time for frame, _ in detector.stream(tmp_path / "a.mp4")]
    assert len(lines) - 1 <= len(times) <= len(lines)
    assert times == pytest.approx([json.loads(line)["time"] for line in lines[: len(times)]], abs=0.002)


def test_a_server_that_never_answers(detector):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(TrtfaceError, match="timed out"):
        next(detector.stream(f"rtsp://127.0.0.1:{silent.getsockname()[1]}/", timeout=0.2, reconnects=1))


@pytest.mark.parametrize("name", [0, "0"])
def test_a_camera_by_number_that_is_unplugged(detector, monkeypatch, name):
    reads, image = count(), walking(1)[0]

    class Capture:
        def __init__(self, device, *_):
            assert device == 0
            self.isOpened, self.release = lambda: True, lambda: None

        def read(self):
            time.sleep(0.02)
            return next(reads) < 5, image

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    found = []
    with pytest.raises(TrtfaceError, match="3 reconnections did not help"):
        found.extend(len(faces) for _, faces in detector.stream(name))
    assert set(found) == {1}
    assert next(reads) == 9


def test_a_camera_that_is_not_there(cli):
    result = cli("detect", "61")
    assert result.status == 1
    assert "Cannot open camera 61" in result.err


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://admin:s3cret@10.0.0.2:554/stream",
        "rtsp://admin:p@s3cret/#@cam/a",
        "rtsp:/admin:s3cret@cam",
        "rtsp://cam/user=admin&password=s3cret&channel=1",
        "http://cam/video.cgi?loginuse=admin&loginpas=s3cret",
        "http://cam/a?u=admin&anything=s3cret==&s3cret",
        "srt://cam:9000?x=s3cret",
        "rtsp://cam/a;code=s3cret",
        "rtsp://s3cret@cam/a",
        "Cannot read admin:s3cret@cam/a: no such file.",
        "cam/a?q=s3cret",
        'rtspsrc location=rtsp://cam user-id=a user-pw="a s3cret" ! decodebin',
    ],
)
def test_passwords_are_hidden(text):
    assert "s3cret" not in hide_passwords(text)
    assert "cam" in hide_passwords(text) or "10.0.0.2" in hide_passwords(text)


@pytest.mark.parametrize(
    "text", ["rtsp://cam:554/live?channel=2&subtype=0", "Is it R&D/a.jpg? See me@2x.png, at 12:30.", "x=1;y=2"]
)
def test_other_text_is_left_alone(text):
    assert hide_passwords(text) == text


@given(st.text("abcXYZ019@:!$%+=_-.", min_size=1), st.text("abcxyz_", min_size=1))
def test_no_password_changes_what_is_shown(password, key):
    shown = hide_passwords(f"rtsp://me:{password}@cam/a?{key}=x{password.replace('@', '')}x")
    assert shown == hide_passwords(shown) == f"rtsp://me:***@cam/a?{key}=***"


def test_addresses_that_differ_only_in_secrets_keep_separate_names():
    named = sources_by_name([f"rtsp://127.0.0.1/a?src={name}" for name in ("door", "yard")], live.ReconnectPolicy())
    assert [source.name for _, (source,) in named] == ["rtsp://127.0.0.1/a?src=***", "rtsp://127.0.0.1/a?src=*** (2)"]


def test_a_frame_is_plain_bgr(detector, clip):
    frame, _ = next(detector.stream(clip))
    assert (frame.image.dtype, frame.image.shape, frame.image.flags.writeable) == (np.uint8, (240, 320, 3), True)
