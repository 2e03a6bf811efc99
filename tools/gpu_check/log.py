"""What passed, failed, was timed and was not checked."""

import statistics
import time
from collections.abc import Callable


class CheckLog:
    def __init__(self, repeats: int) -> None:
        self.repeats = repeats
        self.failed: list[str] = []
        self.not_checked: list[str] = []

    def attempt(self, name: str, check: Callable[[], object]) -> None:
        try:
            check()
            print(f"ok      {name}", flush=True)
        except Exception as error:  # GPU time is scarce, so one run reports every failure
            self.failed.append(name)
            print(f"FAILED  {name}: {error!r}", flush=True)

    def time(self, name: str, call: Callable[[], object], frames: int = 1) -> float:
        samples = []
        for _ in range(self.repeats + 2):
            start = time.perf_counter()
            call()
            samples.append(time.perf_counter() - start)
        return self.figure(name, statistics.median(samples[2:]) / frames)

    def figure(self, name: str, seconds: float) -> float:
        print(f"time    {name}: {1e6 * seconds:.1f} us (median of {self.repeats})", flush=True)
        return seconds
