"""YOLO's format: for each photo a text file of `class centre_x centre_y width height`, as fractions."""

from pathlib import Path

import numpy as np

from trtface import files, images
from trtface.errors import TrtfaceError, import_extra
from trtface.labels.photo import LabelledPhoto, face_classes, flagged_points, numbers

_ROW_LENGTHS = (5, 6, 15, 20)  # a box alone, with a score, or with five landmarks
_SPLITS = {"train", "val", "valid", "validation", "test"}
_DESCRIPTIONS = frozenset({".yaml", ".yml"})


def read_yolo(path: Path, split: str, classes: list[str] | None) -> list[LabelledPhoto]:
    """`path` is a data.yaml, from which `split` is taken, or a folder of photos with their labels."""
    if path.is_dir() and (described := [each for each in path.iterdir() if each.suffix in _DESCRIPTIONS]):
        path = described[0] if len(described) == 1 else path
    paths, names = _in_folder(path) if path.is_dir() else _described(path, split)
    tables = {photo: _read_rows(file) for photo in paths if (file := _label_file(photo))}
    if not tables:
        raise TrtfaceError(
            f"Found no labels for the photos of {path}.", "docs/training.md shows the layouts that work."
        )
    faces = face_classes({str(int(row[0])) for rows in tables.values() for row in rows}, names, classes, path)
    photos = []
    for photo in paths:
        rows = [row for row in tables.get(photo, []) if str(int(row[0])) in faces]
        size = images.upright_size(photo) if rows else (1, 1)
        boxes = np.array([row[1:5] for row in rows]).reshape(-1, 4) * (size * 2)
        boxes[:, :2] -= boxes[:, 2:] / 2
        points = [flagged_points(row[5:], unlabelled=0) * size for row in rows]
        photos.append(LabelledPhoto.of(photo.name, photo.parent, boxes, np.zeros(len(boxes), bool), points))
    return photos


def _in_folder(folder: Path) -> tuple[list[Path], dict[str, str]]:
    paths = files.find(folder, images.SUFFIXES)
    if len(splits := _SPLITS & {part for path in paths for part in path.relative_to(folder).parts}) > 1:
        raise TrtfaceError(f"{folder} holds the splits {', '.join(sorted(splits))}.", "Name the folder of one of them.")
    listed = next(folder.rglob("classes.txt"), None)
    names = [line.strip() for line in files.read_text(listed).splitlines() if line.strip()] if listed else []
    return paths, {str(index): name for index, name in enumerate(names)}


def _described(path: Path, split: str) -> tuple[list[Path], dict[str, str]]:
    yaml = import_extra("yaml", "train" if split == "train" else "eval")
    try:
        document = yaml.safe_load(files.read_text(path))
        names = document.get("names", {})
        names = {str(key): str(name) for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}
        entries = [document[split]] if isinstance(document[split], str) else list(document[split])
        # Tools disagree on what the paths start from; Roboflow writes ../train for ./train.
        roots = (path.parent / document.get("path", "."), path.parent)
        options = [[root / each for each in (entry, entry.removeprefix("../")) for root in roots] for entry in entries]
    except (yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
        raise TrtfaceError(
            f"{path} is not a YOLO data file with a `{split}` entry.", "Name the photos' folder."
        ) from error
    paths = []
    for candidates in options:
        if (found := next((each for each in candidates if each.exists()), None)) is None:
            raise TrtfaceError(f"{path} names {candidates[0]}, which is not there.", f"Correct its `{split}` entry.")
        if found.is_dir():
            paths += files.find(found, images.SUFFIXES)
        else:
            paths += [found.parent / line.strip() for line in files.read_text(found).splitlines() if line.strip()]
    return paths, names


def _label_file(photo: Path) -> Path | None:
    """In the `labels` twin of the nearest `images` folder, or beside the photo. None means no faces."""
    beside = photo.absolute().with_suffix(".txt")
    twins = [each.with_name("labels") / beside.relative_to(each) for each in beside.parents if each.name == "images"]
    return next((path for path in (*twins[:1], beside) if path.is_file()), None)


def _read_rows(path: Path) -> list[list[float]]:
    rows = []
    for number, line in enumerate(files.read_text(path).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        row = numbers(line)
        if len(row) not in _ROW_LENGTHS or not all(-0.5 <= value <= 1.5 for value in row[1:5]):
            raise TrtfaceError(
                f"{path}, line {number}: expected `class x y width height` as fractions of the photo, found "
                f"{line[:60]!r}.",
                "Export boxes, not pixels or polygons.",
            )
        rows.append(row)
    return rows
