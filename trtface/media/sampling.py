"""Unlabelled pictures from files, folders, videos and lists: what calibration and comparison read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trtface import files
from trtface.errors import TrtfaceError
from trtface.geometry.passes import Size, resize, scale_size, scale_to_fit, size_of
from trtface.media import data_yaml
from trtface.media.inputs.naming import SUFFIXES, VIDEO_SUFFIXES, file_source
from trtface.progress import progress


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    image: np.ndarray


def expand(sources: Sequence[Path]) -> list[Path]:
    """The image and video files that these paths stand for."""
    paths = []
    for source in sources:
        if not source.exists():
            raise TrtfaceError(f"{source} does not exist.", "Name photos, a folder of them, a video or a list.")
        if source.is_dir():
            found = files.find(source, SUFFIXES)
        elif source.suffix.lower() in data_yaml.SUFFIXES:
            found = data_yaml.read_data_yaml(source, "train").photos
        else:
            found = _read_list(source) if source.suffix.lower() == ".txt" else [source]
        if not found:
            raise TrtfaceError(f"{source} holds no photos or video.", "Add some from your camera, with faces in them.")
        paths += found
    return paths


def pictures(paths: Sequence[Path]) -> Iterator[Picture]:
    for path in paths:
        for frame in file_source(path).frames():
            yield Picture(str(path) if frame.origin.still else f"{path}#{frame.index}", frame.image)


def sample(sources: Sequence[Path], size: Size, limit: int) -> list[Picture]:
    """Up to `limit` different pictures, evenly spread, each shrunk as an engine of this size would shrink it."""
    paths = expand(sources)
    paths = [paths[index] for index in _spread(len(paths), limit)]
    chosen: dict[str, Picture] = {}
    share = -(-limit // max(1, sum(map(_is_video, paths))))
    for path in progress(paths, "reading", "files", delay=1):
        # A video's stated length may be wrong, so thin it out while reading.
        kept: list[Picture] = []
        step = 1
        for index, picture in enumerate(pictures([path])):
            if index % step == 0:
                full = size_of(picture.image)
                kept.append(replace(picture, image=resize(picture.image, scale_size(full, scale_to_fit(full, size)))))
            if len(kept) > 2 * share:
                kept, step = kept[::2], 2 * step
        chosen |= {files.sha256(kept[index].image.tobytes()): kept[index] for index in _spread(len(kept), share)}
    different = list(chosen.values())
    return [different[index] for index in _spread(len(different), limit)]


def _spread(count: int, limit: int) -> list[int]:
    return [index * count // min(count, limit) for index in range(min(count, limit))]


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _read_list(path: Path) -> list[Path]:
    """A calibration list: a path on each line, then optionally a tab, its SHA-256, a tab and its source."""
    paths = []
    for line in files.read_text(path).splitlines():
        name, digest, source = (part.strip() for part in [*line.strip().split("\t"), "", ""][:3])
        if not name or name.startswith("#"):
            continue
        photo = path.parent / name.strip('"').replace("\\", "/")
        if not photo.is_file():
            raise TrtfaceError(
                f"{path} lists {photo}, which is not there.", f"Put it there{source and f', from {source}'}."
            )
        if digest and files.sha256(files.read_bytes(photo)) != digest.lower():
            raise TrtfaceError(f"{photo} differs from the one that {path} lists.", "Fetch it again, or drop its hash.")
        paths.append(photo)
    return paths
