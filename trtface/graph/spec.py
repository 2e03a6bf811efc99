"""What a backend must know of a model besides its graph."""

from dataclasses import dataclass

from trtface.geometry.anchors import Level

INPUT = "images"  # the graph's input; each output is named for its level
PLUGIN_NAME = "TrtfacePostprocess"
PLUGIN_OUTPUTS = ("boxes", "scores", "counts")  # in place of those, when the graph ends in the plugin


@dataclass(frozen=True)
class ModelSpec:
    network: str
    weights_sha256: str
    levels: tuple[Level, ...]
    nms_iou: float
    threshold: float
    pad_to: int
    nms_margin: float
