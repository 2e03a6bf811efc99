"""Checkpoints. Ours are safetensors files, which hold no code and open without torch.

The header carries the network's contract and its table of layers, so a checkpoint outlives changes to `slim`.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from trtface import files, records
from trtface.errors import TrtfaceError
from trtface.networks.layers import Network, Weights
from trtface.networks.published import from_published, read_torch_file
from trtface.networks.seen import SeenPhotos
from trtface.networks.slim import SLIM
from trtface.networks.vgg16 import VGG16, VGG16_PORTS

FORMAT = 2
NETWORKS = {network.name: network for network in (SLIM, VGG16)}
_SLIM_OF_FORMAT_1 = Path(__file__).with_name("slim_format_1.json")
_REMEDY = "Use a checkpoint from `trtface train`, or S3FD's published s3fd-619a316812.pth or sfd_face.pth."


@dataclass(frozen=True)
class _Header:
    network: Network
    step: int
    photos: list[tuple[str, str]]
    model_labelled: bytes = b""


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    weights: Weights
    step: int = 0
    photos: SeenPhotos = field(default_factory=SeenPhotos)

    def save(self, path: Path) -> None:
        fields = _Header(self.network, self.step, sorted(self.photos), self.photos.model_labelled)
        header = records.dumps(fields, FORMAT, indent=-1)
        weights = {name: np.ascontiguousarray(array) for name, array in self.weights.items()}
        files.write_bytes(path, safetensors.numpy.save(weights, {"trtface": header}))

    @staticmethod
    def load(path: Path) -> "Checkpoint":
        try:
            checkpoint = _read(path)
            if {name: array.shape for name, array in checkpoint.weights.items()} != checkpoint.network.weight_shapes():
                raise ValueError("other shapes")
        except (KeyError, TypeError, ValueError) as error:
            raise TrtfaceError(f"{path} holds the weights of another network.", _REMEDY) from error
        if not all(np.isfinite(array).all() for array in checkpoint.weights.values()):
            raise TrtfaceError(f"{path} holds weights that are not finite.", "Use an earlier checkpoint.")
        return checkpoint


def _read(path: Path) -> Checkpoint:
    start = files.read_bytes(path, 9)
    if start.startswith((b"PK\x03\x04", b"\x80")) and not start.endswith(b"{"):
        return Checkpoint(*from_published(read_torch_file(path)))
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise TrtfaceError(
            f"{path} is cut short, or is not a checkpoint.", "Check the path, or copy it again."
        ) from error
    if "trtface" not in metadata:
        return Checkpoint(*from_published(weights))
    header = records.loads(_Header, metadata["trtface"], FORMAT, path, _REMEDY, _upgrade)
    weights = {name: array.astype(np.float32, copy=False) for name, array in weights.items()}
    return Checkpoint(header.network, weights, header.step, SeenPhotos(frozenset(header.photos), header.model_labelled))


def _upgrade(header: dict[str, Any]) -> None:
    """Format 1 gave only its network's name."""
    name = header["network"]
    header["network"] = json.loads(_SLIM_OF_FORMAT_1.read_bytes()) if name == "slim" else VGG16_PORTS[name]
