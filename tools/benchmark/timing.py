"""Timing calls side by side, and whole commands."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def side_by_side(calls: dict[str, Callable[[], object]], seconds: float = 1, rounds: int = 10) -> dict[str, float]:
    """Median milliseconds. They take turns, so that a change in the machine's speed falls on all alike."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            call()
            began = time.perf_counter()
            while (start := time.perf_counter()) - began < seconds / rounds:
                call()
                samples[name].append(time.perf_counter() - start)
    return {name: 1e3 * float(np.median(each)) for name, each in samples.items()}


def command(*words: object, repeats: int = 1) -> Cost:
    """The quickest of some runs, and its peak memory."""
    costs = []
    for _ in range(repeats):
        # Through a small launcher: a child's peak memory starts from its parent's.
        launcher = (
            "import os, subprocess, sys, time; began = time.perf_counter()\n"
            "_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)\n"
            "print(time.perf_counter() - began, usage.ru_maxrss / 1024); sys.exit(bool(status))"
        )
        result = subprocess.run(
            [sys.executable, "-S", "-c", launcher, *map(str, words)], capture_output=True, check=False
        )
        if result.returncode:
            raise RuntimeError(f"{words} failed: {os.fsdecode(result.stderr)[-1000:]}")
        costs.append(Cost(*map(float, result.stdout.split())))
    return min(costs)


def trtface(*words: object, repeats: int = 1) -> Cost:
    return command(sys.executable, "-m", "trtface", *words, repeats=repeats)
