"""The Python API, on one thread, from image to boxes."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from tools.benchmark.peers import SCRFD, YUNET, Scrfd, YuNet, YuNetInOpenCv
from tools.benchmark.timing import side_by_side
from trtface import Detector, blur, draw, files, images
from trtface.constants import BUNDLED_PHOTO, DEFAULT_SIZE
from trtface.deploy.calibrate import Settings, calibrate
from trtface.geometry.passes import resize
from trtface.graph.model import Model
from trtface.latency.timing import read_photos
from trtface.media.sampling import Picture
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.published import from_published

ours = partial(Detector, backend="cpu", threads=1)


def peers(data: Path) -> Iterator[str]:
    photos = read_photos([data / "fddb/originalPics"], DEFAULT_SIZE)
    finders = {
        "trtface": ours(),
        "trtface, FP32": ours(precision="fp32"),
        "YuNet on OpenVINO": YuNet(data / YUNET),
        "cv2.FaceDetectorYN": YuNetInOpenCv(data / YUNET),
        "SCRFD-2.5G on OpenVINO": Scrfd(data / SCRFD),
    }
    for name, some in (("FDDB photos", photos), ("a group of 29", read_photos([], DEFAULT_SIZE))):
        took = time_each_photo(finders, some)
        yield f"640x480, {name}: " + "; ".join(
            f"{label} {each:.2f} ms ({each / took['trtface']:.2f}x)" for label, each in took.items()
        )


def time_each_photo(finders: dict[str, Callable[[np.ndarray], object]], photos: list[np.ndarray]) -> dict[str, float]:
    calls = {label: lambda find=find: [find(each) for each in photos] for label, find in finders.items()}
    return {label: took / len(photos) for label, took in side_by_side(calls, 2).items()}


def vgg16() -> Iterator[str]:
    """On random weights, for want of the published ones. No anchor fires, which spares the peer its slow loop."""
    import torch

    from tests.networks.peers import peer_module, random_network

    torch.set_num_threads(1)
    network, (photo,) = random_network("face_alignment"), read_photos([], DEFAULT_SIZE)
    for name, bias in network.named_parameters():
        if name.endswith("conf.bias"):
            bias[-1] -= 1000
    model = Model.from_checkpoint(
        Checkpoint(*from_published({name: value.numpy() for name, value in network.state_dict().items()}))
    )
    model = model.calibrated(calibrate(model, [Picture("", photo)], Settings(unchecked=True))[0])
    theirs = peer_module("face_alignment", "detection.sfd.detect").detect
    calls = {"trtface, INT8": partial(ours(model), photo), "face-alignment": partial(theirs, network, photo, "cpu")}
    took = side_by_side(calls, 1, rounds=4)
    yield "vgg16, 640x480: " + "; ".join(
        f"{name} {each:.0f} ms ({each / took['trtface, INT8']:.1f}x)" for name, each in took.items()
    )


def sizes(data: Path) -> Iterator[str]:
    photo = images.read_image(files.find(data / "fddb/originalPics", images.SUFFIXES)[0])
    finders = {"dense": ours(), "all cores": ours(threads=None), "active": ours(backend="active")}
    finders["YuNet on OpenVINO"] = YuNet(data / YUNET)
    for size in ((64, 64), (320, 240), (1280, 720), (1920, 1080), (4000, 3000)):
        for each in ("dense", "all cores"):
            finders[each].expect(*size)
        took = side_by_side({name: partial(find, resize(photo, size)) for name, find in finders.items()}, 0.4, rounds=3)
        yield "{}x{}: ".format(*size) + "; ".join(f"{name} {each:.2f} ms" for name, each in took.items())


def crowds(data: Path) -> Iterator[str]:
    dense, active, peer = ours(), ours(backend="active"), YuNet(data / YUNET)
    group = cv2.resize(images.read_image(BUNDLED_PHOTO)[100:280], (640, 112), interpolation=cv2.INTER_AREA)
    for rows, columns in ((0, 0), (1, 3), (12, 3)):
        image = np.zeros((1344, 1920, 3), np.uint8)
        image[: 112 * rows, : 640 * columns] = np.tile(group, (rows, columns, 1))
        faces = dense(image)
        calls = {
            "dense": dense,
            "active": active,
            "YuNet on OpenVINO": peer,
            "draw": partial(draw, faces=faces),
            "blur": partial(blur, faces=faces),
        }
        took = side_by_side({name: partial(call, image) for name, call in calls.items()}, 0.3, rounds=3)
        yield f"1920x1344, {len(faces)} faces: " + "; ".join(f"{name} {each:.1f} ms" for name, each in took.items())
