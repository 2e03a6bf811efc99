"""What an engine is, what it was made from and for, and what it loses."""

from dataclasses import dataclass, field

from trtface.geometry.passes import Size
from trtface.graph.calibration import Comparison
from trtface.graph.spec import ModelSpec

FORMAT = 1


@dataclass(frozen=True)
class Check:
    """One comparison against FP32 on the CPU."""

    ran: str  # "plan" on the GPU, or only its "graph" on the CPU
    made: str  # at this "build", at "calibration", or at trtface's "release"
    comparison: Comparison

    def __str__(self) -> str:
        ran = "the plan on the GPU" if self.ran == "plan" else "only its graph, on the CPU"
        return f"against FP32 ({ran}; measured at {self.made}): {self.comparison}"


@dataclass(frozen=True)
class CalibrationSummary:
    photos: int
    photos_sha256: str
    method: str
    float_layers: tuple[str, ...]


@dataclass(frozen=True)
class Manifest:
    trtface_version: str
    model: ModelSpec
    precision: str
    calibration: CalibrationSummary | None
    size: Size | None  # None: any, up to the planner's largest canvas
    tensorrt_module: str
    tensorrt_version: str
    gpu: str | None  # None: built with no GPU
    compute_capability: str | None  # None: TensorRT for RTX's default targets
    checks: tuple[Check, ...] = ()
    preprocessing: str = "uint8 BGR (1, height, width, 3); shrunk to fit; black to the right and below"
    sha256: dict[str, str] = field(default_factory=dict)  # of the folder's other files
