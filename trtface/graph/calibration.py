"""The calibration file: a model's activation ranges, and the proof of what each precision loses."""

from dataclasses import dataclass, field
from pathlib import Path

from trtface import files, records
from trtface.errors import TrtfaceError
from trtface.geometry.passes import Size

FORMAT = 1
# Pixels reach 255 and the largest activations some thousands. With a range far outside these, INT8 holds no signal.
_LEAST_RANGE, _GREATEST_RANGE = 1e-9, 1e6


@dataclass(frozen=True)
class Comparison:
    """What a candidate detector loses against a reference. docs/accuracy.md defines each figure."""

    photos: int
    faces: int
    lost: int
    gained: int
    clearly_lost: int
    clearly_gained: int
    mean_iou: float
    mean_score_drift: float
    worst_score_drift: float

    def __str__(self) -> str:
        return (
            f"{self.lost} of {self.faces} faces lost ({self.clearly_lost} clearly) and {self.gained} gained "
            f"({self.clearly_gained} clearly) in {self.photos} photos; mean IoU {self.mean_iou:.3f}, "
            f"mean score drift {self.mean_score_drift:.3f}"
        )


@dataclass(frozen=True)
class Calibration:
    weights_sha256: str
    photos: int
    photos_sha256: str
    size: Size
    method: str
    ranges: dict[str, float]  # the largest magnitude that INT8 holds, for each tensor
    float_layers: tuple[str, ...] = ()  # convolutions that stay out of INT8
    comparisons: dict[str, Comparison] = field(default_factory=dict)  # by precision, against FP32

    def __post_init__(self) -> None:
        for tensor, limit in self.ranges.items():
            if not _LEAST_RANGE <= limit <= _GREATEST_RANGE:
                raise ValueError(f"the range of {tensor} is {limit:g}, outside {_LEAST_RANGE:g} to {_GREATEST_RANGE:g}")

    def range_of(self, tensor: str) -> float:
        if tensor not in self.ranges:
            raise TrtfaceError(f"The calibration has no range for {tensor}.", "Run `trtface calibrate` again.")
        return self.ranges[tensor]

    def dumps(self) -> str:
        return records.dumps(self, FORMAT)

    def save(self, path: Path) -> None:
        files.write_bytes(path, self.dumps().encode())

    @staticmethod
    def loads(text: str, path: Path) -> "Calibration":
        return records.loads(Calibration, text, FORMAT, path, "Make it with `trtface calibrate PHOTOS -o FILE`.")

    @staticmethod
    def load(path: Path) -> "Calibration":
        return Calibration.loads(files.read_text(path), path)
