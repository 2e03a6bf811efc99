"""Measurements as text and as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trtface.constants import PERCENTILES
from trtface.latency.measurement import Measurement
from trtface.measure.plots import plot_curves

_SENSORS = {"cpu_mhz": "CPU {:.0f} MHz", "gpu_mhz": "GPU {:.0f} MHz", "celsius": "{:.0f} C", "watts": "{:.1f} W"}
_SENSORS |= {"millijoules_a_frame": "{:.1f} mJ a frame"}


def table(measurements: Sequence[Measurement]) -> str:
    width = max(len(_label(each)) for each in measurements) + 2
    heads = "".join(f"{name + ' ms':>10}" for name in PERCENTILES)
    lines = [str(measurements[0].device), f"{'':{width}}{heads}{'frames/s':>10}{'faces':>7}{'peak MB':>9}"]
    for each in measurements:
        times = "".join(f"{each.latency_ms[name]:10.3f}" for name in PERCENTILES)
        rest = f"{each.frames_a_second:10.1f}{sum(map(len, each.faces)):7}{each.peak_memory_mb:9.0f}"
        lines += [f"{_label(each):{width}}{times}{rest}"]
        lines += ["  " + ", ".join(f"{name} {took:.3f}" for name, took in each.stages_ms.items())]
        sensors = [text.format(value) for name, text in _SENSORS.items() if (value := getattr(each.sensors, name))]
        if sensors := sensors + ["throttled"] * each.sensors.throttled:
            lines += ["  " + ", ".join(sensors)]
    return "\n".join(lines)


def plot(measurements: Sequence[Measurement], path: Path) -> None:
    ranks = np.array([int(name[1:]) for name in PERCENTILES])
    lines = {_label(each): (ranks, np.array([each.latency_ms[name] for name in PERCENTILES])) for each in measurements}
    plot_curves(path, "Image to boxes", ("percentile", "ms"), lines, xticks=ranks, ylim=(0, None))


def _label(measurement: Measurement) -> str:
    settings = measurement.settings
    size = settings["size"] if "/" not in settings["size"] else "mixed sizes"
    return f"{settings['backend']} {settings['precision']} {size} batch {settings['batch']}"
