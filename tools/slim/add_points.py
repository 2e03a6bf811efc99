"""Joins boxes from one label file with the points that people placed in another, into one COCO file.

Usage: python -m tools.slim.add_points BOXES POINTS OUTPUT.json

POINTS is in RetinaFace's layout (`# photo`, then `x y w h` and five `x y`), or in MTFL's (a photo, five x, five y).
"""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from trtface.geometry.boxes import centres, sides
from trtface.images import upright_size
from trtface.labels.coco import photo_entry, write_coco
from trtface.labels.reader import read_labels

_MOST_OFF_CENTRE = 0.4  # of a box's sides


def read_points(path: Path) -> dict[str, list[np.ndarray]]:
    """By the photo's file name."""
    points, name = defaultdict(list), ""
    for words in map(str.split, path.read_text().replace("\\", "/").splitlines()):
        if words[:1] == ["#"]:
            name = Path(words[1]).name
        elif words and name:
            points[name].append(np.array(words[4:14], float).reshape(5, 2))
        elif words:
            points[Path(words[0]).name].append(np.array(words[1:11], float).reshape(2, 5).T)
    return points


def main(boxes: Path, points: Path, output: Path) -> None:
    placed, entries, joined = read_points(points), [], 0
    for photo in read_labels(boxes):
        for face in placed[photo.path.name] if len(photo.boxes) else ():
            off_centre = (abs(centres(photo.boxes) - face.mean(axis=0)) / sides(photo.boxes).clip(min=1)).max(axis=1)
            if off_centre.min() < _MOST_OFF_CENTRE:
                photo.landmarks[off_centre.argmin()] = face
                joined += 1
        if boxes.suffix == ".json":
            photo.name = os.path.relpath(photo.path, output.parent)
        entries.append(photo_entry(photo, upright_size(photo.path)))
    write_coco(output, entries, json.loads(boxes.read_text())["info"] if boxes.suffix == ".json" else {})
    print(f"Wrote {output}: {joined} faces have points that people placed")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
