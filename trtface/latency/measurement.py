"""What a round of timing found. Saved, it is a baseline."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from trtface import files, records
from trtface.errors import TrtfaceError

FORMAT = 1
_SAVE_AGAIN = "Save a new one with `trtface bench --save FILE --force`."
_LARGEST_FILE = 50_000_000
FEWEST_BLOCKS = 5
_MOST_THREADS = 4096


@dataclass(frozen=True)
class Device:
    """Times compare only between equal ones."""

    board: str | None
    processor: str
    cores: int
    gpu: str | None  # None on a CPU backend
    power_mode: str | None

    def __str__(self) -> str:
        mode = self.power_mode and f"power mode {self.power_mode}"
        return ", ".join(filter(None, (self.board, self.processor, f"{self.cores} cores", self.gpu, mode)))

    @property
    def slug(self) -> str:
        return re.sub(r"[^a-z0-9]+", "-", re.sub(r"\(.*?\)", "", str(self).lower())).strip("-")


@dataclass(frozen=True)
class Sensors:
    """Each is None where the board has no such sensor."""

    cpu_mhz: float | None = None
    gpu_mhz: float | None = None
    celsius: float | None = None
    watts: float | None = None
    millijoules_a_frame: float | None = None
    throttled: bool = False


@dataclass(frozen=True)
class Measurement:
    """Times are in milliseconds, from image to boxes, for one call."""

    device: Device
    settings: dict[str, str]
    threads: int | None
    sizes: tuple[tuple[int, int], ...]  # of the photos
    faces: tuple[tuple[tuple[float, float, float, float, float], ...], ...]  # in each photo: the box, then the score
    calls: int
    latency_ms: dict[str, float]  # by percentile
    stages_ms: dict[str, float]
    frames_a_second: float
    peak_memory_mb: float
    sensors: Sensors
    blocks_ms: tuple[float, ...]  # the time of a call in each of many short spells,
    reference_ms: tuple[float, ...]  # the control network's just after,
    chores_ms: tuple[float, ...]  # and that of the control's Python

    def __post_init__(self) -> None:
        if not FEWEST_BLOCKS <= len(self.blocks_ms) == len(self.reference_ms) == len(self.chores_ms):
            raise ValueError("its samples are missing")
        times = (*self.blocks_ms, *self.reference_ms, *self.chores_ms, *self.latency_ms.values())
        if min(*times, sum(self.stages_ms.values()), self.calls, self.threads or 1) <= 0:
            raise ValueError("a time or a count is not positive")
        if min(self.stages_ms.values()) < 0 or (self.threads or 1) > _MOST_THREADS:
            raise ValueError("a stage's time or the count of threads is impossible")
        if not min(self.blocks_ms) / 10 < self.latency_ms.get("p50", 0) < 10 * max(self.blocks_ms):
            raise ValueError("its median does not match its samples")

    def require_comparable(self, device: Device, sizes: tuple[tuple[int, int], ...]) -> None:
        if self.device != device:
            raise TrtfaceError(
                f"The baseline is from another device or power mode: {self.device}. This is {device}.",
                "Use that one, or save a baseline here under another name.",
            )
        if self.sizes != sizes:
            raise TrtfaceError(
                f"The baseline was timed on other photos or sizes ({self.settings.get('size')}).",
                "Give the same ones, or save a new baseline.",
            )

    def dumps(self) -> str:
        return records.dumps(self, FORMAT, indent=0)

    def save(self, path: Path) -> None:
        files.write_bytes(path, self.dumps().encode())

    @staticmethod
    def load(path: Path) -> "Measurement":
        if not os.path.exists(path):
            raise TrtfaceError(f"There is no baseline at {path}.", "Make it with `trtface bench --save FILE`.")
        if path.stat().st_size > _LARGEST_FILE:
            raise TrtfaceError(f"{path} is too large to be a baseline.", "Check the path.")
        return records.loads(Measurement, files.read_text(path), FORMAT, path, _SAVE_AGAIN)
