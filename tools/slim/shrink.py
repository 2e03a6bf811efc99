"""Copies a sample of photos at no more than VGA's width. Training scales most of them down, and waits for decoding.

Usage: python -m tools.slim.shrink PHOTOS COUNT OUTPUT
"""

import io
import random
import sys
from pathlib import Path

from PIL import Image, ImageOps

from trtface import files, images

_LONGEST_SIDE, _QUALITY = 640, 72


def shrunk(path: Path) -> bytes:
    with Image.open(path) as photo:
        photo.thumbnail((_LONGEST_SIDE,) * 2, reducing_gap=1.5)
        ImageOps.exif_transpose(photo).convert("RGB").save(
            copy := io.BytesIO(), "JPEG", quality=_QUALITY, optimize=True
        )
    return copy.getvalue()


def main(folder: Path, count: int, output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    for path in random.Random(0).sample(files.find(folder, images.SUFFIXES), count):
        if not (copy := output / f"{path.stem}.jpg").exists():
            copy.write_bytes(shrunk(path))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
