"""Telling label formats apart, and finding their photos."""

from pathlib import Path

from trtface.errors import TrtfaceError
from trtface.labels.coco import read_coco
from trtface.labels.photo import LabelledPhoto
from trtface.labels.wider import read_wider
from trtface.labels.yolo import read_yolo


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
    if path.is_dir() or path.suffix.lower() in (".yaml", ".yml"):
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
    return photos


def _usual_folders(labels: Path) -> list[Path]:
    here, above = labels.parent, labels.absolute().parent.parent
    official = [above / f"WIDER_{split}" / "images" for split in ("train", "val")]
    return [here / "images", here, *official, above / labels.stem.rpartition("_")[2], above / "images"]
