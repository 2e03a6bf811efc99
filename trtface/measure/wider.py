"""The WIDER FACE validation set: its truth files, and its submission format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trtface import files, images
from trtface.detections import Detections
from trtface.errors import TrtfaceError, import_extra
from trtface.labels.photo import LabelledPhoto
from trtface.measure.precision_recall import Truth

SUBSETS = ("easy", "medium", "hard")


def read_validation_set(folder: Path, truth_folder: Path | None = None) -> dict[LabelledPhoto, Truth]:
    """Those of its photos that are anywhere below `folder`, each named `event/photo`."""
    present = {path.stem: path for path in files.find(folder, images.SUFFIXES)}
    tables = {subset: _read_subset(truth_folder or folder, subset) for subset in SUBSETS}
    photos = {}
    for name, (xywh, _) in tables["hard"].items():
        if path := present.get(name.rpartition("/")[2]):
            boxes = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
            counted = {
                subset: np.isin(np.arange(1, len(boxes) + 1), table[name][1]) for subset, table in tables.items()
            }
            photos[LabelledPhoto(name, path, boxes, ~counted["hard"])] = Truth(boxes, counted)
    if not photos:
        raise TrtfaceError(f"{folder} holds no photo of WIDER FACE val.", "Unpack WIDER_val.zip into it.")
    return photos


def write_submission(folder: Path, photos: Sequence[LabelledPhoto], found: Sequence[Detections]) -> None:
    for photo, faces in zip(photos, found, strict=True):
        files.write_bytes(folder / f"{photo.name}.txt", rectangle_block(photo.path.stem, faces).encode())


def rectangle_block(name: str, faces: Detections) -> str:
    """A name, a count, then `x y width height score`: the form that WIDER FACE and FDDB share."""
    rows = [
        f"{x1:.2f} {y1:.2f} {x2 - x1:.2f} {y2 - y1:.2f} {score:.6f}\n"
        for (x1, y1, x2, y2), score in zip(faces.boxes.tolist(), faces.scores.tolist(), strict=True)
    ]
    return f"{name}\n{len(rows)}\n{''.join(rows)}"


def _read_subset(folder: Path, subset: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each photo, all of its boxes, and the numbers from 1 of those that count."""
    matlab = import_extra("scipy.io", "eval")
    wanted = f"wider_{subset}_val.mat"
    found = [path for path in files.find(folder, frozenset({".mat"})) if path.name == wanted]
    if not found:
        raise TrtfaceError(f"{folder} holds no {wanted}.", "Unpack the official eval_tools into it, or use --truth.")
    if len({files.read_bytes(path) for path in found}) > 1:
        raise TrtfaceError(f"{found[0]} and {found[-1]} differ.", "Choose the folder of one with --truth.")
    try:
        tables = matlab.loadmat(found[0])
        columns = (tables[key][:, 0] for key in ("event_list", "file_list", "face_bbx_list", "gt_list"))
        return {
            f"{Path(event[0]).name}/{Path(name[0]).name}": (boxes.astype(np.float32).reshape(-1, 4), counted.ravel())
            for event, *lists in zip(*columns, strict=True)
            for name, boxes, counted in zip(*(each[:, 0] for each in lists), strict=True)
        }
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise TrtfaceError(f"{found[0]} is damaged ({error}).", "Unpack the official eval_tools again.") from error
