"""Measures the figures of docs/server.md: `python -m tools.server_costs`."""

import argparse
import http.client
import multiprocessing
import socket
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count

import cv2
import numpy as np
from prometheus_client import ProcessCollector

from trtface import Detector, images
from trtface.concurrency import share_one_heap
from trtface.constants import BUNDLED_PHOTO
from trtface.device.board import Board
from trtface.media.inputs.source import Supplied
from trtface.server.access import Access
from trtface.server.app import Service, make_app
from trtface.server.monitor import Monitor
from trtface.server.running import running

_HOST, _CLIENTS = "127.0.0.1", 16
_TURN_SECONDS = 1.0  # the cases take short turns, so that other work on the machine disturbs them alike


def request(detector: Detector, seconds: float) -> Iterator[str]:
    """The client is in this process, so its own work counts against the server."""
    photo, pairs = _vga_jpeg(), []
    with _server(detector, Monitor([], 10)) as port, closing(http.client.HTTPConnection(_HOST, port)) as connection:
        for _ in _during(seconds):
            began = _clocks()
            detector(images.read_with_profile(images.Upload(photo)).image)
            between = _clocks()
            assert _ask(connection, "/detect", photo) == 200
            pairs.append([between - began, (_clocks() - between) - (between - began)])
    for name, (alone, extra) in zip(("time", "CPU time"), np.median(pairs, axis=0).T, strict=True):
        yield f"{name}, {len(pairs)} pairs: decoding and detecting take {alone:.1f} ms, a request {extra:.2f} ms more"


def viewer(detector: Detector, seconds: float) -> Iterator[str]:
    """Frames are searched as fast as they can be, so all that a viewer takes is lost to detection."""
    cases = {"no viewer": _stay_away, "a viewer": _watch, "a stalled viewer": _stall}
    for size in ((640, 480), (1920, 1080)):
        image = _picture(size)
        monitor = Monitor([source := Supplied(image for _ in count())], 10)
        turns: dict[str, list[tuple[float, float, float]]] = {name: [] for name in cases}
        with _server(detector, monitor) as port, _other_process() as other, closing(detector.stream(source)) as frames:
            monitor.on_frame(*next(frames))
            for _ in _during(seconds):
                for name, case in cases.items():
                    began, searched = _clocks(), 0
                    visit = other.submit(case, port)
                    while not visit.done():
                        monitor.on_frame(*next(frames))
                        searched += 1
                    wall, cpu = _clocks() - began
                    turns[name].append((wall / searched, cpu / searched, 1e3 * visit.result() / wall))
        for name, taken in turns.items():
            wall, cpu, pictures = np.median(taken, axis=0)
            more = np.median(np.array(taken)[:, :2] / np.array(turns["no viewer"])[:, :2], axis=0) - 1
            yield (
                f"{size[0]}x{size[1]}, {name}: {wall:.1f} ms a frame ({more[0]:+.1%}), "
                f"{cpu:.1f} ms of CPU ({more[1]:+.1%}), {pictures:.0f} pictures a second"
            )


def crowd(detector: Detector, seconds: float) -> Iterator[str]:
    with _server(detector, Monitor([], 10)) as port, _other_process() as other:
        clients, memory = other.submit(_post_together, port, seconds), []
        for _ in range(6):
            time.sleep(seconds / 6)
            memory.append(f"{_resident_bytes() / 1e6:.0f}")
        yield f"{_CLIENTS} clients for {seconds:g} s: statuses {dict(clients.result())}; MB {', '.join(memory)}"


def _stay_away(port: int) -> int:
    time.sleep(_TURN_SECONDS)
    return 0


def _watch(port: int) -> int:
    """As the page does."""
    with closing(http.client.HTTPConnection(_HOST, port)) as connection:
        _ask(connection, "/status")
        return sum(_ask(connection, "/sources/0/view") == 200 for _ in _during(_TURN_SECONDS))


def _stall(port: int) -> int:
    """Asks for a picture, and reads nothing."""
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        connection.connect((_HOST, port))
        connection.sendall(b"GET /sources/0/view HTTP/1.1\r\nHost: localhost\r\n\r\n")
        return _stay_away(port)


def _post_together(port: int, seconds: float) -> Counter[int]:
    def post(photo: bytes) -> Counter[int]:
        with closing(http.client.HTTPConnection(_HOST, port)) as connection:
            return Counter(_ask(connection, "/detect", photo) for _ in _during(seconds))

    with ThreadPoolExecutor(_CLIENTS) as pool:
        return sum(pool.map(post, [_vga_jpeg()] * _CLIENTS), Counter())


def _ask(connection: http.client.HTTPConnection, path: str, body: bytes | None = None) -> int:
    connection.request("POST" if body else "GET", path, body)
    (response := connection.getresponse()).read()
    return response.status


@contextmanager
def _server(detector: Detector, monitor: Monitor) -> Iterator[int]:
    access = Access(_HOST)
    with access.listen(0) as listener, running(make_app(Service(access, detector, monitor)), listener):
        yield listener.getsockname()[1]


def _other_process() -> ProcessPoolExecutor:
    (pool := ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))).submit(_stay_away, 0).result()
    return pool


def _clocks() -> np.ndarray:
    """Milliseconds: by the wall, and of this process's CPU time."""
    return 1e3 * np.array([time.perf_counter(), time.process_time()])


def _during(seconds: float) -> Iterator[None]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield


def _resident_bytes() -> float:
    families = ProcessCollector(registry=None).collect()
    return next(each.samples[0].value for each in families if each.name == "process_resident_memory_bytes")


def _picture(size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(images.read_image(BUNDLED_PHOTO), size, interpolation=cv2.INTER_AREA)


def _vga_jpeg() -> bytes:
    return cv2.imencode(".jpg", _picture((640, 480)))[1].tobytes()


def main() -> None:
    parts = {part.__name__: part for part in (request, viewer, crowd)}
    parser = argparse.ArgumentParser(prog="python -m tools.server_costs", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seconds", type=float, default=60, help="for each measurement")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    share_one_heap()  # as the command does
    with Detector(threads=args.threads) as detector:
        print(Board().processor, detector.backend, detector.precision)
        for name in args.only:
            for line in parts[name](detector, args.seconds):
                print(line, flush=True)


if __name__ == "__main__":
    main()
