"""`trtface serve` from start to stop."""

import socket
import sys

import cv2
import numpy as np
import pytest

from tests.media.clips import walking, write_clip
from tests.server.serving import TOKEN, command, eventually
from tests.support import PORTRAIT


def first_source(server, **headers):
    return server.ask("/status", **headers).json["sources"][0]


def test_a_clip_plays_in_a_loop_and_a_stop_saves_the_best_shot(tmp_path, detector):
    clip = write_clip(tmp_path / "clip.mp4", walking(3))
    with command(clip, "--best-shots", tmp_path / "shots", "--zone", "0,0,320,200") as server:
        eventually(lambda: first_source(server)["frames"] > 6)
        assert len(detector(server.picture("/sources/0/frame.jpg"))) == 1
        lower = cv2.imencode(".jpg", np.pad(cv2.imread(str(PORTRAIT)), [(300, 0), (0, 0), (0, 0)]))[1].tobytes()
        assert len(server.ask("/detect", lower).json["faces"]) == 1  # the zone is the camera's
    assert (server.status, "Traceback" in server.log) == (0, False)
    assert {len(detector(shot)) for shot in (tmp_path / "shots").iterdir()} == {1}


def test_blur_hides_a_face_outside_the_zone(detector):
    with command(PORTRAIT, "--blur-style", "solid", "--zone", "0,300,500,500", "--timeout", 600) as server:
        eventually(lambda: first_source(server)["state"] == "live")
        assert first_source(server)["faces"] == 0
        x1, y1, x2, y2 = detector(PORTRAIT).boxes[0].astype(int)
        picture = server.picture("/sources/0/frame.jpg")
    assert picture[y1:y2, x1:x2].max() < 16 < picture[300:].mean()


def test_a_dead_camera_fails_the_health_check_and_its_password_shows_nowhere():
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        camera = f"rtsp://me:hunter2@127.0.0.1:{silent.getsockname()[1]}/door"
        with command(camera, "--timeout", 0.2, TRTFACE_TOKEN=TOKEN) as server:
            assert server.ask("/healthz").status == 401
            eventually(lambda: server.ask("/healthz", **bearer).status == 503)
            texts = [server.ask(path, **bearer).body.decode() for path in ("/healthz", "/status", "/metrics")]
            assert server.ask("/detect", PORTRAIT.read_bytes(), **bearer).status == 200
    assert all("rtsp://me:***@" in text for text in texts)
    assert not any(secret in text for text in (*texts, server.log) for secret in ("hunter2", TOKEN))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--host", "0.0.0.0"], 1, "needs a token"),
        (["--allow-host", "http://door.example"], 1, "not a host name"),
        (["missing.mp4"], 1, "Cannot read missing.mp4"),
        ([PORTRAIT] * 17, 1, "at most 16 files"),
        ([PORTRAIT, "--zone", "900,900,999,999"], 1, "lies outside"),
        ([PORTRAIT, "--blur", "--budget-ms", 5], 1, "could leave a face showing"),
        (["--best-shots", "shots"], 2, "need a SOURCE"),
    ],
)
def test_a_mistake_ends_it_with_a_reason(cli, monkeypatch, arguments, status, words):
    monkeypatch.delenv("TRTFACE_TOKEN", raising=False)
    result = cli("serve", *arguments, "--port", 0)
    assert (result.status, words in result.err) == (status, True), result.err


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("serve", "--port", port := taken.getsockname()[1])
    assert (result.status, f"Cannot listen on port {port}" in result.err) == (1, True)


def test_the_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    assert "pip install '.[serve]'" in cli("serve").err


def test_a_source_that_is_given_up_is_reported_and_the_others_go_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        camera = f"rtsp://127.0.0.1:{silent.getsockname()[1]}/"
        with command(PORTRAIT, camera, "--timeout", 0.5, "--reconnects", 0) as server:
            assert camera in eventually(lambda: server.ask("/status").json["errors"])[0]
            frames = first_source(server)["frames"]
            eventually(lambda: first_source(server)["frames"] > frames)
    assert server.status == 1
