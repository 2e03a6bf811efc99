"""Servers on loopback: one that a test feeds by hand, and the real command."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

import cv2
import numpy as np

from tests.support import PORTRAIT, ROOT
from trtface.media.events import Event
from trtface.media.frame import Frame, Origin
from trtface.pixels import Pixels
from trtface.server.access import Access
from trtface.server.app import Service, make_app
from trtface.server.monitor import Monitor
from trtface.server.running import running

TOKEN = "0123456789abcdef"
TIMEOUT = 10


class Client:
    def __init__(self, address):
        self.address, self.port = address, urlsplit(address).port

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def ask(self, path, body=None, **headers):
        with closing(self.connect()) as connection:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request("GET" if body is None else "POST", path, body, named)
            return answer(connection)

    def picture(self, path):
        return cv2.imdecode(np.frombuffer(self.ask(path).body, np.uint8), cv2.IMREAD_COLOR)


def answer(connection):
    response = connection.getresponse()
    body = response.read()
    parsed = json.loads(body) if response.headers.get_content_type() == "application/json" else None
    return SimpleNamespace(status=response.status, headers=response.headers, body=body, json=parsed)


class Scene(Client):
    """A server whose frames, events and clock are the test's."""

    def __init__(self, detector, names, hiding):
        self.sources, self.now, self._detector = [Origin() for _ in names], 0.0, detector
        for source, name in zip(self.sources, names, strict=True):
            source.name = name
        self.monitor = Monitor(self.sources, TIMEOUT, hiding, lambda: self.now)
        self.image = cv2.imread(str(PORTRAIT))[:384]

    def show(self, number=0, **fields):
        """One frame, in which the face has the id 7."""
        source, faces = self.sources[number], replace(self._detector(self.image), ids=np.array([7]))
        frame = Frame(Pixels.of(self.image), source, self.monitor.feeds[source].frames, to_hide=faces, **fields)
        self.monitor.on_frame(frame, faces)
        return faces

    def visit(self, track):
        for kind, shot in (("begin", None), ("end", self.image[40:200, 150:300])):
            self.monitor.on_event(Event(kind, self.sources[0], track, 0, 1.8e9, 2.5, 9, (0, 0, 9, 9), 0.9, shot))


@contextmanager
def scene(detector, names=("door",), token=None, hiding=None, zones=()):
    access, made = Access("127.0.0.1", token), Scene(detector, names, hiding)
    with (
        access.listen(0) as listener,
        running(make_app(Service(access, detector, made.monitor, zones)), listener) as address,
    ):
        Client.__init__(made, address)
        yield made


@contextmanager
def command(*arguments, **environment):
    """On leaving, it is stopped as systemd stops it, and its `status` and `log` are set."""
    words = [sys.executable, "-m", "trtface", "serve", *map(str, arguments), "--port", "0", "--backend", "cpu"]
    with subprocess.Popen(words, cwd=ROOT, env=os.environ | environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            while not (found := re.search(r"Serving at (\S+)", log)):
                line = process.stderr.readline()
                assert line, log
                log += line
            yield (client := Client(found[1]))
            process.terminate()
            client.log, client.status = log + process.stderr.read(), process.wait()
        finally:
            process.kill()


def eventually(condition):
    """Its first true result. The limit only ends a test that has already failed."""
    for _ in range(2400):
        if result := condition():
            return result
        time.sleep(0.05)
    raise AssertionError("It never happened.")
