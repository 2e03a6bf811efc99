"""COCO's JSON format, which `trtface label` also writes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trtface import files
from trtface.contract import LANDMARKS
from trtface.errors import TrtfaceError
from trtface.geometry.boxes import from_xywh, to_xywh
from trtface.geometry.passes import Size
from trtface.labels.photo import LabelledPhoto, face_classes, flagged_points

_FACE = {
    "id": 1,
    "name": "face",
    "keypoints": ["eye_on_left", "eye_on_right", "nose", "mouth_on_left", "mouth_on_right"],
}
_VISIBLE = 2


def read_coco(path: Path, images: Path, classes: list[str] | None) -> list[LabelledPhoto]:
    try:
        document = json.loads(files.read_text(path))
        annotations = document["annotations"]
        names = {str(each["id"]): each["name"] for each in document.get("categories", [])}
        faces = face_classes({str(each["category_id"]) for each in annotations}, names, classes, path)
        by_image: dict[str, list[dict[str, Any]]] = {str(image["id"]): [] for image in document["images"]}
        for each in annotations:
            if str(each["category_id"]) in faces:
                by_image[str(each["image_id"])].append(each)
        photos = [_photo(image, by_image[str(image["id"])], images) for image in document["images"]]
        for photo in photos:
            photo.model_labelled = "weights_sha256" in (document.get("info") or ())
        return photos
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise TrtfaceError(f"{path} is not a whole COCO file: {cause}.", "Export it again.") from error


def photo_entry(photo: LabelledPhoto, size: Size) -> dict[str, Any]:
    """One photo's part of a file, as `write_coco` takes it."""
    annotations = []
    for box, ignored, points, score in zip(
        _rounded(to_xywh(photo.boxes)), photo.ignored.tolist(), photo.landmarks, photo.scores.tolist(), strict=True
    ):
        # Other tools know only `iscrowd` as a reason to leave a box out.
        annotation = {"bbox": box, "area": round(box[2] * box[3]), "iscrowd": int(ignored), "ignore": int(ignored)}
        annotation["score"] = round(score, 3)
        if np.isfinite(points).all():
            annotation["keypoints"] = [value for point in _rounded(points) for value in (*point, _VISIBLE)]
            annotation["num_keypoints"] = LANDMARKS
        annotations.append(annotation)
    image = {"file_name": photo.name, "width": size[0], "height": size[1]}
    if len(photo.false_alarms):
        image["false_alarms"] = _rounded(to_xywh(photo.false_alarms))
    return {"image": image, "annotations": annotations}


def write_coco(path: Path, entries: Sequence[dict[str, Any]], info: dict[str, Any]) -> None:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, entry in enumerate(entries, 1):
        images.append({"id": number, **entry["image"]})
        for each in entry["annotations"]:
            annotations.append({"id": len(annotations) + 1, "image_id": number, "category_id": _FACE["id"], **each})
    document = {"info": info, "categories": [_FACE], "images": images, "annotations": annotations}
    files.write_bytes(path, json.dumps(document, separators=(",", ":")).encode())


def _photo(image: dict[str, Any], annotations: list[dict[str, Any]], images: Path) -> LabelledPhoto:
    boxes = np.array([each["bbox"] for each in annotations], float).reshape(len(annotations), 4)
    scores = np.array([each.get("score", 1) for each in annotations], np.float32)
    false_alarms = np.array(image.get("false_alarms", []), np.float32).reshape(-1, 4)
    if not all(np.isfinite(each).all() for each in (boxes, scores, false_alarms)):
        raise ValueError(f"a box of {image['file_name']} is not finite")
    ignored = np.array([_is_set(each.get("iscrowd")) or _is_set(each.get("ignore")) for each in annotations], bool)
    points = [flagged_points(each.get("keypoints") or [], unlabelled=0) for each in annotations]
    photo = LabelledPhoto.of(image["file_name"], images, boxes, ignored, points, scores, from_xywh(false_alarms))
    width, height = (round(float(image.get(side) or 0)) for side in ("width", "height"))
    photo.stated_size = (width, height) if min(width, height) > 0 else None
    return photo


def _is_set(flag: object) -> bool:
    """Some tools write their flags as text."""
    return bool(json.loads(flag.lower() or "0") if isinstance(flag, str) else flag)


def _rounded(array: np.ndarray) -> list[list[float]]:
    return array.astype(float).round(1).tolist()
