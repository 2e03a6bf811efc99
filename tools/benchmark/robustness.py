"""What the public scores hide: turned faces, and false alarms on animals, large photos and empty footage."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tools.benchmark.contenders import Contender, run
from trtface import files, images
from trtface.geometry.boxes import iou, sides
from trtface.geometry.passes import scale_size, size_of
from trtface.measure import fddb
from trtface.media.sampling import pictures
from trtface.training.augment import warp_boxes

_ANGLES = (0, 30, 45, 90, 180, 270)
_TURNED_PHOTOS, _ENLARGED_SCENES = 200, 50
_HUGE = 0.2  # of the picture


def turned_faces(data: Path, contender: Contender) -> Iterator[str]:
    """FDDB's ellipses are larger than a face's box, so an IoU of 0.4 counts as found."""
    find, hits = contender.open(None), {angle: [] for angle in _ANGLES}
    for photo in fddb.read_folds(data / "fddb")[:_TURNED_PHOTOS]:
        image = images.read_image(photo.path)
        for angle in _ANGLES:
            size = np.array(size_of(image))
            matrix = cv2.getRotationMatrix2D((size / 2).tolist(), angle, 1)
            turned = (abs(matrix[:, :2]) @ size).round().astype(int)
            matrix[:, 2] += (turned - size) / 2
            faces = find(cv2.warpAffine(image, matrix, turned.tolist()))
            overlap = iou(warp_boxes(photo.boxes, matrix), faces.boxes[faces.scores >= contender.threshold])
            hits[angle] += (overlap >= 0.4).any(axis=1).tolist()
    yield "recall by angle: " + ", ".join(f"{np.mean(own):.3f} at {angle}" for angle, own in hits.items())


def false_alarms(data: Path, contender: Contender) -> Iterator[str]:
    find = contender.open(None)
    for folder in ("pets", "no_faces"):
        if paths := files.find(data / folder, images.SUFFIXES) if (data / folder).exists() else []:
            boxed = [(faces.scores >= contender.threshold).any() for faces in run(find, paths)]
            yield f"{folder}: {sum(boxed)} of {len(boxed)} photos get a box"

    huge = []
    for frame in pictures([data / "video/cars.mp4"]):
        faces = find(frame.image)
        areas = sides(faces.boxes[faces.scores >= contender.hiding_threshold]).prod(axis=1)
        huge.append((areas > _HUGE * frame.image[..., 0].size).any())
    yield f"cars: {sum(huge)} of {len(huge)} frames get a huge box at the hiding threshold"


def enlarged_scenes(data: Path, contender: Contender) -> Iterator[str]:
    find, boxed = contender.open(None), []
    for path in files.find(data / "no_faces", images.SUFFIXES)[:_ENLARGED_SCENES]:
        image = images.read_image(path)
        large = cv2.resize(
            image, scale_size(size_of(image), (12e6 / image[..., 0].size) ** 0.5), None, 0, 0, cv2.INTER_CUBIC
        )
        boxed.append([(find(each).scores >= contender.threshold).any() for each in (image, large)])
    yield "of {} scenes, {} get a box at their own size, and {} at 12 MP".format(len(boxed), *np.sum(boxed, axis=0))
