"""The live commands of docs/camera.md run, with a real RTSP camera and a real broker in place of the page's own."""

import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import urlopen

import pytest

from tests.media.broker import Mosquitto
from tests.media.test_live import publishing, server  # noqa: F401
from tests.support import ROOT

PAGE = (ROOT / "docs/camera.md").read_text()
SERVE, *DETECT = re.findall(r"^(?:\$ |ExecStart=\S+/)trtface (.*)", PAGE, re.M)


@contextmanager
def running(line, camera, folder):
    """Stops it as systemd would."""
    command = [sys.executable, "-m", "trtface", *shlex.split(line.replace("csi://0", camera))]
    with publishing(camera), subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
            said = process.stderr.read()
    assert process.returncode == 0, said


def test_the_live_page_opens(server, tmp_path):  # noqa: F811
    with running(f"{SERVE} --port 0", server + "page", tmp_path) as process:
        address = next(match for line in process.stderr if (match := re.search(r"http://127.0.0.1:\d+", line)))
        with urlopen(address[0]) as page:
            assert b"<html" in page.read()


@pytest.mark.parametrize("line", DETECT, ids=["in a terminal", "as a service"])
def test_a_visitors_shot_is_published_at_a_stop(line, server, detector, tmp_path):  # noqa: F811
    broker = Mosquitto(tmp_path)
    line = line.replace("mqtt://localhost", broker.url).replace("/var/lib/door", "shots")
    assert broker.url in line
    with broker.heard() as listener:
        with running(line, server + tmp_path.name, tmp_path):
            assert f"mosquitto_sub -h localhost -t {listener.until(b'begin')}\n" in PAGE
        listener.until(b"offline")
    end = listener.events[-1]
    assert dict(listener.messages)[end["best_shot_topic"]] == (shot := tmp_path / end["best_shot"]).read_bytes()
    assert len(detector(shot)) == 1
