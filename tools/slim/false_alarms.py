"""Collects a model's false alarms on altered face-free photos, as pictures to train on.

Usage: python -m tools.slim.false_alarms {enlarged,huge} MODEL OUTPUT.json COUNT LABELS...

Too few of these mistakes lie in the photos as they are for random crops to meet them.
"""

import random
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from trtface import Detector, images
from trtface.geometry.boxes import sides
from trtface.geometry.passes import size_of, window
from trtface.graph.model import Model
from trtface.labels.coco import photo_entry, write_coco
from trtface.labels.photo import LabelledPhoto
from trtface.labels.reader import read_labels

_FACTORS = (3, 7)
_MOST_A_PHOTO = 6
_SURROUNDINGS = 200  # pixels, besides the box's own side
_FRAME = (768, 576)
_ZOOMS = (0.3, 4)  # of a photo that just fills the frame
_HUGE = 160  # pixels

Alarms = Iterator[tuple[np.ndarray, np.ndarray]]  # a picture and its false boxes


def enlarged(detector: Detector, photo: np.ndarray, rng: random.Random) -> Alarms:
    """A large photo is smooth at its own scale, and its blobs pass for faces."""
    factor = rng.uniform(*_FACTORS)
    image = cv2.resize(photo, None, None, factor, factor, cv2.INTER_CUBIC)
    for box in detector(image).boxes[:_MOST_A_PHOTO]:
        left, top, right, bottom = window(box, sides(box[None]).max() / 2 + _SURROUNDINGS, size_of(image))
        yield image[top:bottom, left:right], box[None] - (left, top, left, top)


def huge(detector: Detector, photo: np.ndarray, rng: random.Random) -> Alarms:
    """A close-up, or a thing on plain ground, passes for one face that fills much of the frame."""
    size = np.array(size_of(photo))
    zoom = np.exp(rng.uniform(*np.log(_ZOOMS))) * max(_FRAME / size)
    matrix = cv2.getRotationMatrix2D((size / 2).tolist(), 90 * rng.randrange(4), zoom)
    matrix[:, 2] += [rng.uniform(0.1, 0.9) * side for side in _FRAME] - size / 2
    ground = photo[rng.randrange(size[1]), rng.randrange(size[0])].tolist()
    image = cv2.warpAffine(photo, matrix, _FRAME, borderValue=ground)
    boxes = detector(image).boxes
    if len(boxes := boxes[sides(boxes).min(axis=1) > _HUGE]):
        yield image, boxes


_KINDS = {"enlarged": (enlarged, 0.25), "huge": (huge, 0.1)}  # with the least score that counts


def main(kind: str, model: Model, output: Path, photos: list[LabelledPhoto]) -> None:
    (find, least_score), folder, entries, rng = _KINDS[kind], output.with_suffix(""), [], random.Random(0)
    folder.mkdir(exist_ok=True)
    with Detector(model, backend="cpu", threshold=least_score) as detector:
        for photo in photos:
            for image, boxes in find(detector, images.read_image(photo.path), rng):
                name = f"{folder.name}/{len(entries)}.jpg"
                images.write_image(output.parent / name, image)
                negative = LabelledPhoto.of(name, output.parent, np.zeros(0), np.zeros(0, bool))
                negative.false_alarms = boxes
                entries.append(photo_entry(negative, size_of(image)))
    write_coco(output, entries, {"weights_sha256": model.spec.weights_sha256})
    print(f"Wrote {output}: {len(entries)} pictures with false alarms, from {len(photos)} tries")


if __name__ == "__main__":
    kind, model, output, count, *labels = sys.argv[1:]
    empty = [photo for path in labels for photo in read_labels(Path(path)) if len(photo.boxes) == 0]
    random.Random(0).shuffle(empty)
    main(kind, Model.load(model), Path(output), list(islice(cycle(empty), int(count))))
