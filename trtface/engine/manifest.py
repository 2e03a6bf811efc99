"""What an engine is, what it was made from and for, and what it loses."""

from dataclasses import dataclass, field
from typing import Any

from trtface.engine.gpu import describe_gpu
from trtface.geometry.passes import Size
from trtface.geometry.postprocess import Selection
from trtface.graph.calibration import Comparison
from trtface.graph.spec import ModelSpec, upgrade_spec

FORMAT = 2
KERNEL_INTERFACE = 2  # of today's kernels. In 1 there is no `fetch`, and `select_faces` writes no landmarks
MAINLINE, RTX = "tensorrt", "tensorrt_rtx"  # TensorRT's two flavours, by their modules' names


def describe_tensorrt(module: str, version: str) -> str:
    return f"TensorRT {'for RTX ' if module == RTX else ''}{version}"


@dataclass(frozen=True)
class Check:
    """One comparison against FP32 on the CPU."""

    ran: str  # "plan" on the GPU, or only its "graph" on the CPU
    made: str  # at this "build", at "calibration", or at trtface's "release"
    comparison: Comparison
    reference: str = "fp32"  # a model that was exported in a lower precision has only that to be compared with

    def __str__(self) -> str:
        ran = "the plan on the GPU" if self.ran == "plan" else "only its graph, on the CPU"
        return f"against {self.reference.upper()} ({ran}; measured at {self.made}): {self.comparison}"


@dataclass(frozen=True)
class CalibrationSummary:
    photos: int
    photos_sha256: str
    method: str
    float_layers: tuple[str, ...]


@dataclass(frozen=True)
class Layers:
    """How many layers run in each precision."""

    read_from: str  # the "plan", as TensorRT reports it; or, with no GPU to load that, the "graph"
    counts: dict[str, int]

    def __str__(self) -> str:
        counts = ", ".join(f"{count} {precision.upper()}" for precision, count in self.counts.items())
        return f"{counts} {'layers in the plan' if self.read_from == 'plan' else 'convolutions in the graph'}"


@dataclass(frozen=True)
class Manifest:
    trtface_version: str
    model: ModelSpec
    precision: str
    layers: Layers
    calibration: CalibrationSummary | None
    size: Size | None  # None: any, up to the planner's largest canvas
    batch: int  # the most images at once
    plugin: Selection | None  # what is built in, when the plan outputs final boxes
    tensorrt_module: str
    tensorrt_version: str
    gpu: str | None  # None: built with no GPU
    compute_capability: str | None  # None: TensorRT for RTX's default targets
    multiprocessors: int | None
    checks: tuple[Check, ...] = ()
    int8_form: str | None = None  # which INT8 graph was built: "fp16-scales" or "fp32-scales"
    kernel_interface: int = KERNEL_INTERFACE  # an engine runs the kernels that it was built with
    preprocessing: str = "uint8 BGR (batch, height, width, 3); shrunk to fit; black to the right and below"
    sha256: dict[str, str] = field(default_factory=dict)  # of the folder's other files

    @property
    def built_with(self) -> str:
        return describe_tensorrt(self.tensorrt_module, self.tensorrt_version)

    @property
    def target(self) -> str:
        if self.gpu:
            return describe_gpu(self.gpu, self.compute_capability, self.multiprocessors)
        return f"RTX cards of compute capability {self.compute_capability or '8.0 and up'}"


def upgrade_manifest(fields: dict[str, Any]) -> None:
    """From format 1."""
    upgrade_spec(fields["model"])
    fields["kernel_interface"] = 1
