"""Timing a detector on photos."""

import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from trtface import images
from trtface.backends.choice import Loaded
from trtface.concurrency import cores
from trtface.constants import BUNDLED_PHOTO, DEFAULT_SIZE, PERCENTILES
from trtface.detector import Detector
from trtface.device.board import Board
from trtface.engine.gpu import Gpu
from trtface.geometry.passes import Pass, Size, resize, scale_size, size_of
from trtface.latency import control
from trtface.latency.measurement import FEWEST_BLOCKS, Device, Measurement, Sensors
from trtface.media.sampling import sample

_MOST_PHOTOS = 16
_WARM_UP_SECONDS = 0.2
_BLOCK_SECONDS = 0.01
_SENSORS_EVERY = 0.25  # seconds


@dataclass(frozen=True, eq=False)
class Subject:
    """What is timed."""

    model: Loaded
    photos: Sequence[np.ndarray]
    keywords: dict[str, Any] = field(default_factory=dict)  # the Detector's
    board: Board = field(default_factory=Board)

    def open(self) -> Detector:
        return Detector(self.model, **self.keywords)

    def device(self, detector: Detector) -> Device:
        gpu = str(Gpu(self.keywords.get("device", 0))) if detector.backend == "tensorrt" else None
        return Device(self.board.model, self.board.processor, cores(), gpu, self.board.power_mode)

    @property
    def sizes(self) -> tuple[Size, ...]:
        return tuple(map(size_of, self.photos))


def read_photos(sources: Sequence[Path], size: Size | None) -> list[np.ndarray]:
    """Decoded beforehand: the time is the detector's, and not the disk's."""
    if not sources:
        return [_letterboxed(images.read_image(BUNDLED_PHOTO), size or DEFAULT_SIZE)]
    photos = [each.image for each in sample(sources, (sys.maxsize, sys.maxsize), _MOST_PHOTOS)]
    return [_letterboxed(photo, size) for photo in photos] if size else photos


def measure(subject: Subject, seconds: float, baseline: Measurement | None = None) -> Measurement:
    """One round, on a detector of its own, since where its memory happens to lie moves its time a little.

    The control is the baseline's, so that a slower setting cannot pass for a slower machine.
    """
    batch, photos = subject.keywords.get("batch", 1), subject.photos
    inputs: list[Any] = [[photos[(at + step) % len(photos)] for step in range(batch)] for at in range(len(photos))]
    with subject.open() as detector:
        for size in dict.fromkeys(subject.sizes):  # or it would get ready for them while it is timed
            detector.expect(*size)
        calls = [partial(detector, each if batch > 1 else each[0]) for each in inputs]
        found = [detector(photo) for photo in photos]
        device = subject.device(detector)
        if baseline:
            baseline.require_comparable(device, subject.sizes)
        own_threads = 1 if detector.backend == "active" else subject.keywords.get("threads")
        threads = baseline.threads if baseline else own_threads
        int8 = (baseline.settings.get("precision") if baseline else detector.precision) == "int8"
        with (
            control.on_gpu(subject.keywords.get("device", 0))
            if device.gpu
            else control.on_cpu(subject.sizes[0], int8, threads)
        ) as (network, library):
            fixed = [network, control.chores]
            _spell([*calls, *fixed], _WARM_UP_SECONDS)
            samples, controls, stages = [], [], []
            blocks: list[float] = []
            readings: list[Sensors] = []
            began = time.perf_counter()
            while (elapsed := time.perf_counter() - began) < seconds or len(blocks) < FEWEST_BLOCKS:
                calls[-1]()  # back into the caches
                samples.append(spell := _spell(calls, _BLOCK_SECONDS))
                blocks.append(np.median(spell, axis=0).mean())
                if elapsed >= _SENSORS_EVERY * len(readings):
                    readings.append(_read_sensors(subject.board))
                stages.append(_stages(detector, calls[len(blocks) % len(calls)]))
                controls.append(np.median(_spell(fixed, _BLOCK_SECONDS, least=3)[1:], axis=0))
        settings = {"backend": detector.backend, "precision": detector.precision, "runtime": library}

    times = np.concatenate(samples).ravel()
    settings |= {
        "size": "/".join(dict.fromkeys("{}x{}".format(*size_of(photo)) for photo in photos)),
        "batch": str(batch),
    }
    settings |= {"model": f"{subject.model.spec.network} {subject.model.spec.weights_sha256[:12]}"}
    return Measurement(
        device=device,
        settings={name: str(value) for name, value in subject.keywords.items() if value not in _unset(name)} | settings,
        threads=threads,
        sizes=subject.sizes,
        faces=tuple(
            tuple(map(tuple, np.column_stack([each.boxes, each.scores]).astype(float).round(2).tolist()))
            for each in found
        ),
        calls=len(times),
        latency_ms={name: _rounded(np.percentile(times, int(name[1:]))) for name in PERCENTILES},
        stages_ms={name: _rounded(np.median([each.get(name, 0) for each in stages])) for name in stages[0]},
        frames_a_second=_rounded(1e3 * batch / times.mean()),
        peak_memory_mb=_rounded(
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
        ),
        sensors=_summary(readings, float(times.mean()) / batch),
        blocks_ms=tuple(map(_rounded, blocks)),
        reference_ms=tuple(_rounded(each) for each, _ in controls),
        chores_ms=tuple(_rounded(each) for _, each in controls),
    )


def _unset(name: str) -> tuple[object, ...]:
    return None, (Detector.__init__.__kwdefaults__ or {}).get(name)


def _spell(calls: Sequence[Callable[[], object]], seconds: float, least: int = 1) -> np.ndarray:
    """Milliseconds, with a row for each time through the calls."""
    clock, marks = time.perf_counter, [time.perf_counter()]
    while marks[-1] - marks[0] < seconds or len(marks) <= least * len(calls):
        for call in calls:
            call()
            marks.append(clock())
    return 1e3 * np.diff(marks).reshape(-1, len(calls))


def _stages(detector: Detector, call: Callable[[], object]) -> dict[str, float]:
    """From a call of its own, since on a GPU the events between stages stand in for the graph."""
    detector.stopwatch.start()
    call()
    detector.stopwatch.lap("merge")
    return {name: 1e3 * seconds for name, seconds in detector.stopwatch.stop().items()}


def _read_sensors(board: Board) -> Sensors:
    return Sensors(
        board.cpu_megahertz(), board.gpu_megahertz(), board.celsius(), board.watts(), None, board.throttled()
    )


def _summary(readings: list[Sensors], frame_ms: float) -> Sensors:
    def typical(name: str) -> float | None:
        values = [value for each in readings if (value := getattr(each, name)) is not None]
        return _rounded(statistics.median(values)) if values else None

    cpu, gpu, celsius, watts = map(typical, ("cpu_mhz", "gpu_mhz", "celsius", "watts"))
    return Sensors(
        cpu, gpu, celsius, watts, watts and _rounded(watts * frame_ms), any(each.throttled for each in readings)
    )


def _rounded(value: Any) -> float:
    return float(f"{value:.5g}")


def _letterboxed(photo: np.ndarray, size: Size) -> np.ndarray:
    scaled = scale_size(size_of(photo), min(size[0] / photo.shape[1], size[1] / photo.shape[0]))
    return Pass(scaled, size).render(resize(photo, scaled))
