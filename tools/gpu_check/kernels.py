"""The kernels alone: against their CPU twins, timed, and under compute-sanitizer."""

import shutil
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

from tools.gpu_check.cases import CASES
from tools.gpu_check.frames import LAYOUTS, PASSES, check_letterbox
from tools.gpu_check.log import CheckLog
from trtface.engine.gpu import Gpu
from trtface.engine.kernels import find_nvcc


def compare(gpu: Gpu, kernels: bytes, log: CheckLog) -> None:
    with gpu.current():
        for name, make in CASES.items():
            log.attempt(f"post-processing equals its twin: {name}", partial(make().check, gpu, kernels))
        for layout in LAYOUTS:
            check = partial(check_letterbox, gpu, kernels, layout, list(PASSES.values()))
            log.attempt(f"letterbox equals the CPU's: {layout}", check)


def time(gpu: Gpu, kernels: bytes, log: CheckLog) -> None:
    for name in ("no face", "a usual frame", "5,000 candidates"):
        with gpu.current():
            log.figure(f"max-out, decode and NMS, {name}, by CUDA events", _seconds(gpu, kernels, name, log))


def sanitise(log: CheckLog) -> None:
    tool = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=Path(find_nvcc()).parent)
    if tool is None:
        log.not_checked.append("memory and race errors: compute-sanitizer is not installed")
        return
    again = [sys.executable, "-m", str(__package__), "--kernels-only"]
    for kind in ("memcheck", "racecheck", "synccheck"):
        log.attempt(f"compute-sanitizer {kind}", partial(_run, [tool, "--tool", kind, "--error-exitcode", "1", *again]))


def _seconds(gpu: Gpu, kernels: bytes, name: str, log: CheckLog) -> float:
    loaded, start, end, samples = CASES[name]().upload(gpu, kernels), gpu.driver.Event(), gpu.driver.Event(), []
    for _ in range(log.repeats):
        start.record(loaded.stream)
        loaded.launch()
        end.record(loaded.stream)
        loaded.stream.synchronize()
        samples.append(start.time_till(end) / 1e3)
    return statistics.median(samples)


def _run(command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, (result.stdout + result.stderr)[-3000:]
