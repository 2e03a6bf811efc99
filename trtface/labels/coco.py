"""COCO's JSON format."""

import json
from pathlib import Path

import numpy as np

from trtface import files
from trtface.errors import TrtfaceError
from trtface.labels.photo import LabelledPhoto, face_classes


def read_coco(path: Path, images: Path, classes: list[str] | None) -> list[LabelledPhoto]:
    try:
        document = json.loads(files.read_text(path))
        annotations = document["annotations"]
        names = {str(each["id"]): each["name"] for each in document.get("categories", [])}
        faces = face_classes({str(each["category_id"]) for each in annotations}, names, classes, path)
        rows: dict[str, list[list[float]]] = {str(image["id"]): [] for image in document["images"]}
        for each in annotations:
            if str(each["category_id"]) in faces:
                x, y, width, height = map(float, each["bbox"])
                ignored = bool(each.get("iscrowd") or each.get("ignore"))
                rows[str(each["image_id"])].append([x, y, width, height, ignored])
        photos = []
        for image in document["images"]:
            table = np.array(rows[str(image["id"])]).reshape(-1, 5)
            if not np.isfinite(table).all():
                raise ValueError(f"a box of {image['file_name']} is not finite")
            photos.append(LabelledPhoto.of(image["file_name"], images, table[:, :4], table[:, 4] > 0))
        return photos
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise TrtfaceError(f"{path} is not a whole COCO file: {cause}. Export it again.") from error
