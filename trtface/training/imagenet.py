"""The paper's start for vgg16: ImageNet weights, with fc6 and fc7 subsampled into convolutions."""

import os
from pathlib import Path

import numpy as np
import safetensors

from trtface.errors import TrtfaceError, import_extra
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.layers import Conv
from trtface.networks.published import VGG_INDICES
from trtface.networks.vgg16 import VGG16
from trtface.training.start import from_scratch

REPOSITORY = "timm/vgg16.tv_in1k"
_RGB_DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)


def download() -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    hub = import_extra("huggingface_hub", "train")
    try:
        return Path(hub.hf_hub_download(REPOSITORY, "model.safetensors"))
    except Exception as error:  # the hub raises its HTTP library's errors too
        raise TrtfaceError(
            f"Cannot download {REPOSITORY} ({error}).", "Check the connection, or start with `--from scratch`."
        ) from error


def imagenet_start(path: Path, seed: int = 0) -> Checkpoint:
    weights = from_scratch(VGG16, seed).weights
    convolutions = [layer for layer in VGG16.layers if isinstance(layer, Conv)]
    with safetensors.safe_open(path, "numpy") as file:
        for layer, index in zip(convolutions, VGG_INDICES, strict=False):
            for part in ("weight", "bias"):
                weights[f"{layer.name}.{part}"] = file.get_tensor(f"features.{index}.{part}")
        weights["fc6.weight"] = file.get_tensor("pre_logits.fc1.weight")[::4, :, ::3, ::3].copy()
        weights["fc7.weight"] = file.get_tensor("pre_logits.fc2.weight")[::4, ::4].copy()
        weights["fc6.bias"] = file.get_tensor("pre_logits.fc1.bias")[::4].copy()
        weights["fc7.bias"] = file.get_tensor("pre_logits.fc2.bias")[::4].copy()
    first = weights["conv1_1.weight"] / _RGB_DEVIATION[:, None, None] / VGG16.contract.normalisation.scale
    weights["conv1_1.weight"] = first[:, ::-1].copy()
    return Checkpoint(VGG16, weights)
