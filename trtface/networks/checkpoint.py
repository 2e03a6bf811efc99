"""Checkpoints. Ours are safetensors files, which hold no code and open without torch."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from trtface import files
from trtface.errors import TrtfaceError
from trtface.networks.layers import Network
from trtface.networks.published import Weights, from_published, read_torch_file
from trtface.networks.slim import SLIM
from trtface.networks.vgg16 import FACE_ALIGNMENT, SYNCNET, VGG16

FORMAT = 1
NETWORKS = {network.name: network for network in (SLIM, VGG16, FACE_ALIGNMENT, SYNCNET)}


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    weights: Weights
    step: int = 0
    photos: frozenset[tuple[str, str]] = frozenset()  # the name and short hash of each that it was trained on

    def save(self, path: Path) -> None:
        header = {"format": FORMAT, "network": self.network.name, "step": self.step, "photos": sorted(self.photos)}
        weights = {name: np.ascontiguousarray(array) for name, array in self.weights.items()}
        files.write_bytes(path, safetensors.numpy.save(weights, {"trtface": json.dumps(header)}))

    @staticmethod
    def load(path: Path, networks: dict[str, Network] = NETWORKS) -> "Checkpoint":
        try:
            checkpoint = _read(path, networks)
            if {name: array.shape for name, array in checkpoint.weights.items()} != checkpoint.network.weight_shapes():
                raise ValueError("other shapes")
        except (KeyError, TypeError, ValueError) as error:
            raise TrtfaceError(
                f"{path} holds the weights of another network. Use a checkpoint from `trtface train`, or "
                "S3FD's published s3fd-619a316812.pth or sfd_face.pth."
            ) from error
        if not all(np.isfinite(array).all() for array in checkpoint.weights.values()):
            raise TrtfaceError(f"{path} holds weights that are not finite. Use an earlier checkpoint.")
        return checkpoint


def _read(path: Path, networks: dict[str, Network]) -> Checkpoint:
    start = files.read_bytes(path, 9)
    if start.startswith((b"PK\x03\x04", b"\x80")) and not start.endswith(b"{"):
        return Checkpoint(*from_published(read_torch_file(path)))
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise TrtfaceError(f"{path} is cut short, or is not a checkpoint. Check the path, or copy it again.") from error
    if "trtface" not in metadata:
        return Checkpoint(*from_published(weights))
    header = json.loads(metadata["trtface"])
    files.check_format(header["format"], FORMAT, path)
    return Checkpoint(networks[header["network"]], weights, header["step"], frozenset(map(tuple, header["photos"])))
