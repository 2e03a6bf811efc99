"""Time by stage, for `trtface bench`. Switched off, a lap costs one comparison."""

import time


class Stopwatch:
    def __init__(self) -> None:
        self.stages: dict[str, float] | None = None  # seconds; None while it is off
        self._last = 0.0

    def start(self) -> None:
        self.stages, self._last = {}, time.perf_counter()

    def stop(self) -> dict[str, float]:
        stages, self.stages = self.stages or {}, None
        return stages

    def lap(self, stage: str) -> None:
        """The time since the last lap belongs to this stage."""
        if self.stages is not None:
            now = time.perf_counter()
            self.stages[stage] = self.stages.get(stage, 0) + now - self._last
            self._last = now

    def credit(self, stage: str, seconds: float) -> None:
        """Of the time since the last lap, this much belongs to this stage, as a GPU's clock measured it."""
        if self.stages is not None:
            self.stages[stage] = self.stages.get(stage, 0) + seconds
            self._last += seconds
