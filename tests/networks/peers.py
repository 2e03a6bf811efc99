"""The two PyPI packages that carry S3FD, as references."""

import importlib
import importlib.util
import sys
from functools import cache
from types import ModuleType
from unittest.mock import Mock

import numpy as np
import torch

from tests.support import lacking

FAMILIES = ("face_alignment", "syncnet_python")


def peer_module(package, name):
    """Imported without the package's __init__ files, which need much that the networks do not."""
    if package not in sys.modules:
        spec = importlib.util.find_spec(package)
        if spec is None:
            lacking(f"`pip install --no-deps {package.replace('_', '-')}`")
        parent, path = package, spec.submodule_search_locations[0]
        for part in ("", *name.split(".")[:-1]):
            parent, path = f"{parent}.{part}".rstrip("."), f"{path}/{part}"
            sys.modules[parent] = ModuleType(parent)
            sys.modules[parent].__path__ = [path]
        sys.modules[f"{package}.detection.core"] = Mock()  # face-alignment's file handling, which needs numba
    return importlib.import_module(f"{package}.{name}")


@cache
def random_network(family):
    """Weights scaled so that activations stay in the hundreds and some anchors of every level fire."""
    torch.manual_seed(FAMILIES.index(family))
    if family == "face_alignment":
        network = peer_module(family, "detection.sfd.net_s3fd").s3fd()
    else:
        network = peer_module(family, "detectors.s3fd.nets").S3FDNet("cpu")
    network.eval().requires_grad_(False)
    for name, value in network.named_parameters():
        if value.ndim == 4:
            torch.nn.init.kaiming_normal_(value)
        else:
            value.uniform_(*((4, 12) if name.endswith("weight") else (-0.1, 0.1)))
    for index, pair in enumerate(_heads(family, network)):
        for head in pair:
            head.weight *= 3 if index < 3 else 0.01
    return network


def run_peer(family, bgr):
    """Each level's raw (offsets, logits) maps, and the boxes and scores that the package decodes from them."""
    network, raw, rgb = random_network(family), {}, np.ascontiguousarray(bgr[..., ::-1])
    heads = _heads(family, network)
    hooks = [
        head.register_forward_hook(lambda module, _, output: raw.update({module: output[0].numpy().copy()}))
        for pair in heads
        for head in pair
    ]
    if family == "face_alignment":
        rows = peer_module(family, "detection.sfd.detect").detect(network, rgb, "cpu")[0]
        rows = rows[peer_module(family, "detection.sfd.bbox").nms(rows, 0.3)]
        boxes, scores = rows[:, :4], rows[:, 4]
    else:
        rows = network(torch.tensor(rgb - np.float32([123, 117, 104])).permute(2, 0, 1)[None])[0, 1].numpy()
        boxes, scores = rows[:, 1:] * (bgr.shape[1::-1] * 2), rows[:, 0]
    for hook in hooks:
        hook.remove()
    return [np.concatenate([raw[head] for head in pair]) for pair in heads], boxes, scores


def _heads(family, network):
    if family == "syncnet_python":
        return list(zip(network.loc, network.conf, strict=True))
    modules = dict(network.named_children())
    return [(modules[name.replace("conf", "loc")], modules[name]) for name in modules if name.endswith("_conf")]
