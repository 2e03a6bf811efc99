"""Collects the false alarms that a model gives on face-free photos once they are enlarged, as crops to train on.

Usage: python -m tools.slim.enlarged_alarms MODEL OUTPUT.json COUNT LABELS...

A large photo is smooth at its own scale, and too few of its blobs pass for faces for random crops to meet them.
"""

import random
import sys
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
_LEAST_SCORE = 0.25
_MOST_A_PHOTO = 6
_SURROUNDINGS = 200  # pixels, besides the box's own side


def main(model: Model, output: Path, photos: list[LabelledPhoto]) -> None:
    folder, entries, rng = output.with_suffix(""), [], random.Random(0)
    folder.mkdir(exist_ok=True)
    with Detector(model, backend="cpu", threshold=_LEAST_SCORE, max_faces=_MOST_A_PHOTO) as detector:
        for photo in photos:
            factor = rng.uniform(*_FACTORS)
            image = cv2.resize(images.read_image(photo.path), None, None, factor, factor, cv2.INTER_CUBIC)
            for box in detector(image).boxes:
                left, top, right, bottom = window(box, sides(box[None]).max() / 2 + _SURROUNDINGS, size_of(image))
                crop, name = image[top:bottom, left:right], f"{folder.name}/{len(entries)}.jpg"
                images.write_image(output.parent / name, crop)
                negative = LabelledPhoto.of(name, output.parent, np.zeros(0), np.zeros(0, bool))
                negative.false_alarms = box[None] - (left, top, left, top)
                entries.append(photo_entry(negative, size_of(crop)))
    write_coco(output, entries, {"weights_sha256": model.spec.weights_sha256})
    print(f"Wrote {output}: {len(entries)} false alarms from {len(photos)} photos")


if __name__ == "__main__":
    model, output, count, *labels = sys.argv[1:]
    empty = [photo for path in labels for photo in read_labels(Path(path)) if len(photo.boxes) == 0]
    main(Model.load(model), Path(output), random.Random(0).sample(empty, int(count)))
