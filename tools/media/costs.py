"""Time and memory: hiding beside deface, a folder of mixed sizes, and a long live run."""

import math
import os
import resource
import shutil
import sys
import time
from collections.abc import Generator, Iterator
from functools import partial
from itertools import cycle, islice

import cv2

from tools.benchmark.timing import command
from tools.media.hiding import Trial, write_video
from trtface import Detections, images, process
from trtface.media.frame import Frame
from trtface.media.inputs.live import Captures, LiveSource, ReconnectPolicy
from trtface.media.inputs.video import VideoFile
from trtface.pixels import Pixels

_SPEED_UP, _HOUR = 20, 3600


def speed(trial: Trial) -> Iterator[str]:
    frames = [frame.image for frame in VideoFile(trial.data / "video/book.mkv").frames()]
    clip, output = write_video(trial.scratch / "a.mp4", list(islice(cycle(frames), 300))), trial.scratch / "b.mp4"
    ours = _Run(sys.executable, "-m", "trtface", "detect", clip, "--blur", "-o", output, *trial.flags)
    yield f"--blur, 300 frames of 640x480: {ours}"
    if shutil.which(trial.args.deface):
        theirs = _Run(trial.args.deface, clip, "-o", output)
        yield f"deface: {theirs}; {theirs.times(ours)}"
    else:
        yield "deface: not measured, because it is not installed"


def folders(trial: Trial) -> Iterator[str]:
    """The same photos, as they are and stretched to one size with about as many pixels."""
    paths, size = trial.wider(), (1024, 864)
    (uniform := trial.scratch / "uniform").mkdir()
    for index, path in enumerate(paths):
        cv2.imwrite(
            str(uniform / f"{index}.jpg"), cv2.resize(images.read_image(path), size), [cv2.IMWRITE_JPEG_QUALITY, 75]
        )
    pixels = sum(math.prod(images.upright_size(path)) for path in paths) / (len(paths) * math.prod(size))
    one, mixed = (
        _Run(sys.executable, "-m", "trtface", "detect", folder, "--json", *trial.flags)
        for folder in (uniform, trial.data / "wider_dev/images")
    )
    yield f"{len(paths)} photos of one size: {one}"
    yield f"{len(paths)} photos of mixed sizes: {mixed}; for each pixel, {mixed.times(one, pixels)}"


def long_live_run(trial: Trial) -> Iterator[str]:
    frames = [cv2.resize(frame.image, (160, 120)) for frame in VideoFile(trial.data / "video/book.mkv").frames()]
    samples: list[str] = []

    def sample(frame: Frame, _: Detections) -> None:
        if frame.time >= 300 + 660 * len(samples) - 30:  # between two splits
            with open("/proc/self/statm") as status:
                megabytes = int(status.read().split()[1]) * resource.getpagesize() / 2**20
            threads, open_files = (len(os.listdir(f"/proc/self/{name}")) for name in ("task", "fd"))
            samples.append(f"  minute {frame.time / 60:.0f}: {megabytes:.1f} MB, {threads} threads, {open_files} files")

    outputs = {"csv": trial.scratch / "a.csv", "crops": trial.scratch / "crops", "blur": True, "split": 60}
    outputs |= {"best_shots": trial.scratch / "shots", "on_event": lambda _: None}
    summary = process(_FastCamera(frames), trial.scratch / "a.mp4", on_frame=sample, **outputs, **trial.keywords)
    yield f"An hour live at {_SPEED_UP} times the speed, {summary.frames} frames in {len(summary.written)} recordings:"
    yield from samples


class _Run:
    def __init__(self, *words: object) -> None:
        before = sum(os.times()[2:4])
        self.cost = command(*words)
        self.cpu_seconds = sum(os.times()[2:4]) - before

    def __str__(self) -> str:
        return f"{self.cost}, {self.cpu_seconds:.1f} s of CPU time"

    def times(self, other: "_Run", work: float = 1) -> str:
        wall, cpu = self.cost.seconds / other.cost.seconds / work, self.cpu_seconds / other.cpu_seconds / work
        return f"{wall:.2f} times as long, or {cpu:.2f} times the CPU time"


class _FastCamera(LiveSource):
    def __init__(self, frames: list) -> None:
        super().__init__("camera", ReconnectPolicy())
        self._frames = frames

    def connect(self) -> Captures:
        end = time.monotonic() + _HOUR / _SPEED_UP
        for frame in cycle(self._frames):
            if time.monotonic() > end:
                return
            time.sleep(0.002)
            yield partial(Pixels.of, frame.copy())

    def polled(self, seconds: float) -> Generator[Frame | None, None, None]:
        for frame in super().polled(seconds):
            if frame:
                frame.time *= _SPEED_UP
            yield frame
