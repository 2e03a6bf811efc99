import io
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from PIL import Image

from tests.server.serving import answer, eventually, scene
from tests.support import GROUP, NO_FACE, PORTRAIT
from trtface.server import uploads

PHOTO = PORTRAIT.read_bytes()


@pytest.fixture
def server(detector):
    with scene(detector, []) as server:
        yield server


def encoded(image, kind, **settings):
    image.save(file := io.BytesIO(), kind, **settings)
    return file.getvalue()


def begin_upload(server, length):
    (connection := server.connect()).putrequest("POST", "/detect")
    connection.putheader("Content-Length", length)
    connection.endheaders()
    return closing(connection)


def test_the_answer_is_what_detect_prints(server, cli):
    expected = json.loads(cli("detect", PORTRAIT, "--json").out)
    assert len(expected["faces"]) == 1
    assert server.ask("/detect", PHOTO).json == expected | {"source": "upload"}
    assert server.ask("/detect", iter([PHOTO[:999], PHOTO[999:]])).json["faces"] == expected["faces"]  # chunked


def test_a_phones_photo_is_turned_upright(server):
    (exif := Image.Exif())[0x112] = 6
    turned = Image.open(PORTRAIT).crop((0, 0, 400, 300)).rotate(90, expand=True)
    result = server.ask("/detect", encoded(turned, "JPEG", exif=exif)).json
    assert (result["width"], result["height"], len(result["faces"])) == (400, 300, 1)


def test_sixteen_clients_each_get_their_own_faces(server, detector, monkeypatch):
    monkeypatch.setattr(uploads, "SECONDS_TO_WAIT", 120)
    photos = [PORTRAIT, NO_FACE, GROUP, PORTRAIT]
    with ThreadPoolExecutor(16) as pool:
        counts = list(pool.map(lambda photo: len(server.ask("/detect", photo.read_bytes()).json["faces"]), photos * 4))
    assert counts == [len(detector(photo)) for photo in photos] * 4


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"", {}, 400, "empty"),
        (b"\x00" * 999, {}, 400, "not an image"),
        (PHOTO[:5000], {}, 400, "whole"),
        (str(PORTRAIT).encode(), {}, 400, "not an image"),  # a path is never opened
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", {}, 400, "not an image"),
        (b"P5 9000 9000 255\n", {}, 400, "limit of 64 million"),
        (PHOTO, {"Content-Type": "multipart/form-data; boundary=x"}, 415, "--data-binary"),
        (PHOTO, {"Content-Encoding": "gzip"}, 415, "compressed"),
    ],
    ids=["empty", "junk", "cut short", "a path", "PostScript", "too many pixels", "a form", "compressed"],
)
def test_what_is_no_photo_is_refused_with_a_reason(server, body, headers, status, words):
    refusal = server.ask("/detect", body, **headers)
    assert (refusal.status, words in refusal.json["error"]) == (status, True)
    assert server.ask("/detect", PHOTO).status == 200


def test_a_long_body_is_refused_before_it_is_sent_or_as_it_passes_the_limit(server, monkeypatch):
    with begin_upload(server, uploads.MOST_BYTES + 1) as connection:
        assert "32 MB" in answer(connection).json["error"]
    monkeypatch.setattr(uploads, "MOST_BYTES", 1000)
    assert server.ask("/detect", iter([PHOTO])).status == 413


def test_a_sender_that_stops_holds_up_nobody_and_times_out(server, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_WAITING", 1)
    with begin_upload(server, 99), begin_upload(server, 99), begin_upload(server, 99):
        assert server.ask("/detect", PHOTO).status == 200
    monkeypatch.setattr(uploads, "SECONDS_TO_SEND", 0.01)
    with begin_upload(server, 99) as connection:
        assert answer(connection).status == 408


def test_the_bytes_that_are_held_are_limited_and_given_back(server, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_BYTES_HELD", len(PHOTO) + 10)
    with begin_upload(server, len(PHOTO)) as connection:
        connection.send(PHOTO[:11])
        eventually(lambda: server.ask("/detect", PHOTO).status == 503)
    eventually(lambda: server.ask("/detect", PHOTO).status == 200)


@pytest.mark.parametrize("limits", [{"MOST_WAITING": 1, "SECONDS_TO_WAIT": 120}, {"SECONDS_TO_WAIT": 0.2}])
def test_overload_gets_503_while_the_detector_is_busy(server, detector, monkeypatch, limits):
    free, detect = threading.Event(), detector.detect_frames
    monkeypatch.setattr(detector, "detect_frames", lambda frames: free.wait() and detect(frames))
    for name, value in limits.items():
        monkeypatch.setattr(uploads, name, value)
    with ThreadPoolExecutor(6) as pool:
        asked = [pool.submit(server.ask, "/detect", PHOTO) for _ in range(6)]
        try:
            refusal = eventually(lambda: [each.result() for each in asked if each.done()])[0]
            assert server.ask("/healthz").status == 200
        finally:
            free.set()
    assert (refusal.status, refusal.headers["Retry-After"]) == (503, "1")
    assert {each.result().status for each in asked} == {200, 503}


def test_what_is_not_http_gets_400(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"\x00\x01 junk\r\n\r\n")
        assert b" 400 " in connection.recv(99)
