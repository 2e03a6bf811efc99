"""Telling label formats apart, and finding their photos."""

from pathlib import Path

from trtface.errors import TrtfaceError
from trtface.images import upright_size
from trtface.labels.coco import read_coco
from trtface.labels.photo import LabelledPhoto
from trtface.labels.wider import read_wider
from trtface.labels.yolo import read_yolo
from trtface.media import data_yaml

_SIZES_SAMPLED = 500


def read_labels(
    path: Path, images: Path | None = None, classes: list[str] | None = None, split: str = "train"
) -> list[LabelledPhoto]:
    """From WIDER text, COCO JSON, a YOLO data.yaml, or a folder that holds one of those or YOLO's text files."""
    if not path.exists():
        raise TrtfaceError(f"{path} does not exist.", "Name a label file, or a folder with labels and photos.")
    if path.is_dir() and not (path / "labels").is_dir():
        inside = [
            *path.glob("labels.txt"),
            *path.glob("label.txt"),
            *path.glob("*.json"),
            *path.glob("annotations/*.json"),
        ]
        if len(inside) > 1:
            raise TrtfaceError(f"{path} holds both {inside[0].name} and {inside[1].name}.", "Name one label file.")
        path = inside[0] if inside else path
    if path.is_dir() or path.suffix.lower() in data_yaml.SUFFIXES:
        if images:
            raise TrtfaceError(
                "YOLO labels are found from their photos.", "Drop --images, and name the photos' folder."
            )
        return read_yolo(path, split, classes)

    photos = read_coco(path, Path(), classes) if path.suffix.lower() == ".json" else read_wider(path, Path())
    if not photos:
        raise TrtfaceError(f"{path} lists no photos.", "Check the path.")
    folders = [images] if images else _usual_folders(path)
    folder = next((each for each in folders if (each / photos[0].name).is_file()), folders[0])
    for photo in photos:
        photo.path = folder / photo.name
    if missing := [photo for photo in photos if not photo.path.is_file()]:
        raise TrtfaceError(
            f"{len(missing)} of the {len(photos)} photos in {path} are missing, such as {missing[0].path}.",
            "Give their folder with --images.",
        )
    _fit_to_photos([photo for photo in photos if photo.stated_size and len(photo.boxes)], path)
    return photos


def _fit_to_photos(photos: list[LabelledPhoto], labels: Path) -> None:
    """Data sets are often resized after they were labelled. The labels follow, unless the photo's shape has changed."""
    # `trtface label` wrote the sizes that it saw, so a sample of its large files shows whether they were resized since.
    sample = photos[:: len(photos) // _SIZES_SAMPLED + 1]
    if all(photo.model_labelled and _real_size(photo) == photo.stated_size for photo in sample):
        return
    for photo in photos:
        if (stated := photo.stated_size) and (real := _real_size(photo)) and real != stated:
            x, y = real[0] / stated[0], real[1] / stated[1]
            if abs(x / y - 1) > 2 / min(*real, *stated):  # more than rounding explains
                raise TrtfaceError(
                    f"{labels} gives {photo.name} as {stated[0]}x{stated[1]}, but upright it is {real[0]}x{real[1]}. "
                    "It may have been turned, cropped or stretched since it was labelled.",
                    "Use the photos that were labelled, or export the labels again with EXIF orientation applied.",
                )
            photo.scale(x, y)


def _real_size(photo: LabelledPhoto) -> tuple[int, int] | None:
    try:
        return upright_size(photo.path)
    except TrtfaceError:  # whoever reads its pixels reports that
        return None


def _usual_folders(labels: Path) -> list[Path]:
    here, above = labels.parent, labels.absolute().parent.parent
    official = [above / f"WIDER_{split}" / "images" for split in ("train", "val")]
    return [here / "images", here, *official, above / labels.stem.rpartition("_")[2], above / "images"]
