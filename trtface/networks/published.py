"""The published S3FD weights: both families, told apart by their keys and renamed to ours."""

import pickle
import re
import warnings
from pathlib import Path

import numpy as np

from trtface.errors import TrtfaceError, import_extra
from trtface.networks.layers import Conv, L2Norm, Network, Weights
from trtface.networks.vgg16 import FACE_ALIGNMENT, HEAD_SOURCES, SYNCNET

# Where torchvision's VGG16, and so the syncnet port, numbers its thirteen convolutions.
VGG_INDICES = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)


def read_torch_file(path: Path) -> Weights:
    torch = import_extra("torch", "train")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise anything
        if isinstance(error, pickle.UnpicklingError) and re.search("GLOBAL|Unsupported operand", str(error)):
            raise TrtfaceError(
                f"{path} holds Python code or objects besides weights, so it was not loaded.",
                "If you trust it, save its weights alone: torch.save(model.state_dict(), path).",
            ) from error
        raise TrtfaceError(
            f"{path} is cut short, or is not a PyTorch file of weights.", "Download it again."
        ) from error
    if not isinstance(state, dict):
        return {}
    state = next((state[key] for key in ("state_dict", "model", "weight") if isinstance(state.get(key), dict)), state)
    return {str(key): value.detach().float().numpy() for key, value in state.items() if torch.is_tensor(value)}


def from_published(state: Weights) -> tuple[Network, Weights]:
    """Raises KeyError or ValueError when these are some other network's weights."""
    state = {key.removeprefix("module."): value.astype(np.float32, copy=False) for key, value in state.items()}
    network = SYNCNET if "vgg.0.weight" in state else FACE_ALIGNMENT
    body = [layer.name for layer in network.layers if isinstance(layer, Conv) and layer.relu]
    norms = [layer.name for layer in network.layers if isinstance(layer, L2Norm)]
    if network is SYNCNET:
        their_body = [f"vgg.{index}" for index in (*VGG_INDICES, 31, 33)] + [f"extras.{index}" for index in range(4)]
        their_norms = ["L2Norm3_3", "L2Norm4_3", "L2Norm5_3"]
        their_heads = [(f"loc.{index}", f"conf.{index}") for index in range(6)]
    else:
        their_body, their_norms = body, norms
        their_heads = [(f"{source}_mbox_loc", f"{source}_mbox_conf") for source in HEAD_SOURCES]

    weights = {f"{ours}.gain": state.pop(f"{theirs}.weight") for ours, theirs in zip(norms, their_norms, strict=True)}
    for part in ("weight", "bias"):
        for ours, theirs in zip(body, their_body, strict=True):
            weights[f"{ours}.{part}"] = state.pop(f"{theirs}.{part}")
        for level, pair in zip(network.contract.levels, their_heads, strict=True):
            weights[f"{level.name}.{part}"] = np.concatenate([state.pop(f"{theirs}.{part}") for theirs in pair])
    if state:
        raise ValueError("S3FD has no such layers")
    if network is SYNCNET:  # it was trained on RGB
        weights["conv1_1.weight"] = np.flip(weights["conv1_1.weight"], axis=1).copy()
    return network, weights
