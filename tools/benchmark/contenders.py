"""The detectors whose accuracy is compared, each made to report weak boxes too."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tools.benchmark.peers import SCRFD, YUNET, Peer, Scrfd, YuNet
from trtface import Detections, Detector, images
from trtface.constants import EVALUATION_THRESHOLD
from trtface.graph.model import Model

Find = Callable[[np.ndarray], Detections]


class Contender(NamedTuple):
    open: Callable[[int | None], Find]  # from `max_side`
    threshold: float  # its default
    hiding_threshold: float


def ours(model: Model, precision: str = "auto") -> Contender:
    settings = {"backend": "cpu", "precision": precision, "threshold": EVALUATION_THRESHOLD, "threads": 1}
    spec = model.spec
    return Contender(lambda side: Detector(model, max_side=side, **settings), spec.threshold, spec.hiding_threshold)


def peer(kind: type[Peer], path: Path) -> Contender:
    hiding = Model.load(path).spec.hiding_threshold
    return Contender(
        lambda side: kind(path, EVALUATION_THRESHOLD, side or 0, fixed=False), kind.usual_threshold, hiding
    )


def everyone(data: Path, model: Model) -> dict[str, Contender]:
    own = {f"trtface {each.upper()}": ours(model, each) for each in ("int8", "fp32")[not model.calibration :]}
    return own | {"YuNet-n": peer(YuNet, data / YUNET), "SCRFD-2.5G": peer(Scrfd, data / SCRFD)}


def run(find: Find, paths: Iterable[Path]) -> list[Detections]:
    return [find(images.read_image(path)) for path in paths]
