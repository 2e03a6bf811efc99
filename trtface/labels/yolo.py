"""YOLO's format: for each photo a text file with a row for each object, in fractions of the photo's size.

A row is `class centre_x centre_y width height`, perhaps followed by a score or by keypoints. In a data set for
segmentation it is `class x y x y ...`, a polygon.
"""

from pathlib import Path

import cv2
import numpy as np

from trtface import files, images
from trtface.errors import TrtfaceError
from trtface.labels.photo import LabelledPhoto, face_classes, flagged_points, numbers
from trtface.media import data_yaml
from trtface.media.data_yaml import DataSet, read_data_yaml

_BOX_ROW = 5
_SPLITS = {"train", "val", "valid", "validation", "test"}
_ROWS_JUDGED = 200
Row = list[float]


def read_yolo(path: Path, split: str, classes: list[str] | None) -> list[LabelledPhoto]:
    """`path` is a data.yaml, from which `split` is taken, or a folder of photos with their labels."""
    if path.is_dir() and (described := [each for each in path.iterdir() if each.suffix in data_yaml.SUFFIXES]):
        path = described[0] if len(described) == 1 else path
    data = _in_folder(path) if path.is_dir() else read_data_yaml(path, split)
    tables = {photo: _read_rows(file) for photo in data.photos if (file := _label_file(photo))}
    if not tables:
        raise TrtfaceError(
            f"Found no labels for the photos of {path}.", "docs/training.md shows the layouts that work."
        )
    every_row = [row for rows in tables.values() for row in rows]
    faces = face_classes({str(int(row[0])) for row in every_row}, data.class_names, classes, path)
    polygons = not data.has_keypoints and _are_polygons(list(filter(_may_be_polygon, every_row)), path)
    photos = []
    for photo in data.photos:
        rows = [row for row in tables.get(photo, []) if str(int(row[0])) in faces]
        rows = [_enclosing_box(row) if polygons and _may_be_polygon(row) else row for row in rows]
        size = images.upright_size(photo) if rows else (1, 1)
        boxes = np.array([row[1:_BOX_ROW] for row in rows]).reshape(-1, 4) * (size * 2)
        boxes[:, :2] -= boxes[:, 2:] / 2
        points = [flagged_points(row[_BOX_ROW:], unlabelled=0) * size for row in rows]
        photos.append(LabelledPhoto.of(photo.name, photo.parent, boxes, np.zeros(len(boxes), bool), points))
    return photos


def _may_be_polygon(row: Row) -> bool:
    return len(row) > _BOX_ROW and len(row) % 2 == 1


def _are_polygons(rows: list[Row], path: Path) -> bool:
    """A polygon of seven corners has as many numbers as a box with five keypoints, so their shapes must decide."""
    if len({len(row) for row in rows}) > 1:  # every object has the same number of keypoints
        return True
    shapes = [np.array(row[1:], np.float32).reshape(-1, 2) for row in rows[:: len(rows) // _ROWS_JUDGED + 1]]
    if sum(map(_is_outline, shapes)) > len(shapes) / 2:
        return True
    if sum(map(_is_box_with_keypoints, shapes)) >= len(shapes) / 2:
        return False
    raise TrtfaceError(
        f"The label rows of {path} have {len(rows[0])} numbers, which could be a polygon or a box with keypoints, and "
        "look like neither.",
        "For keypoints, state `kpt_shape` in data.yaml. For polygons, export boxes instead.",
    )


def _is_outline(pairs: np.ndarray) -> bool:
    """A face's outline is nearly convex. A centre, a size and keypoints joined in order make a zigzag."""
    corners = pairs[:-1] if (pairs[0] == pairs[-1]).all() else pairs
    distinct = len(np.unique(corners, axis=0)) == len(corners)
    return distinct and cv2.contourArea(corners) > 0.85 * cv2.contourArea(cv2.convexHull(corners))


def _is_box_with_keypoints(pairs: np.ndarray) -> bool:
    centre, size, points = pairs[0], pairs[1], pairs[2:]
    known = points[(points > 0).any(axis=1)]  # tools write a missing point as (-1, -1) or (0, 0), or repeat one
    return len(np.unique(known, axis=0)) < len(known) or bool((abs(known - centre) <= 0.6 * size).all())


def _enclosing_box(polygon: Row) -> Row:
    xs, ys = polygon[1::2], polygon[2::2]
    return [polygon[0], (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys)]


def _in_folder(folder: Path) -> DataSet:
    paths = files.find(folder, images.SUFFIXES)
    if len(splits := _SPLITS & {part for path in paths for part in path.relative_to(folder).parts}) > 1:
        raise TrtfaceError(f"{folder} holds the splits {', '.join(sorted(splits))}.", "Name the folder of one of them.")
    listed = next(folder.rglob("classes.txt"), None)
    names = [line.strip() for line in files.read_text(listed).splitlines() if line.strip()] if listed else []
    return DataSet(paths, {str(index): name for index, name in enumerate(names)})


def _label_file(photo: Path) -> Path | None:
    """In the `labels` twin of the nearest `images` folder, or beside the photo. None means no faces."""
    beside = photo.absolute().with_suffix(".txt")
    twins = [each.with_name("labels") / beside.relative_to(each) for each in beside.parents if each.name == "images"]
    return next((path for path in (*twins[:1], beside) if path.is_file()), None)


def _read_rows(path: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(files.read_text(path).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        row = numbers(line)
        if len(row) < _BOX_ROW or not all(-0.5 <= value <= 1.5 for value in row[1:_BOX_ROW]):
            raise TrtfaceError(
                f"{path}, line {number}: expected `class x y width height` as fractions of the photo, found "
                f"{line[:60]!r}.",
                "Export the labels in YOLO's format, which has fractions and not pixels.",
            )
        rows.append(row)
    return rows
