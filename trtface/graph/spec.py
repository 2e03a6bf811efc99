"""What a backend must know of a model besides its graph."""

from dataclasses import dataclass
from typing import Any

from trtface.contract import Contract
from trtface.networks.vgg16 import VGG16_PORTS

INPUT = "images"  # the graph's input; each output is named for its level
PLUGIN_NAME, PLUGIN_VERSION = "TrtfacePostprocess", "2"


@dataclass(frozen=True, kw_only=True)
class ModelSpec(Contract):
    """The contract of one set of weights."""

    weights_sha256: str


def plugin_outputs(contract: Contract) -> tuple[str, ...]:
    """In place of the levels' maps, when the graph ends in the plugin."""
    return ("boxes", "scores", "counts", "landmarks")[: 3 + contract.landmarks]


def upgrade_spec(fields: dict[str, Any]) -> None:
    """Format 1 did not state the normalisation. For its other missing fields, the contract's defaults are right."""
    if network := VGG16_PORTS.get(fields["network"]):
        fields["normalisation"] = network.contract.normalisation
