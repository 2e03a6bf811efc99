"""Turning files, PIL images and arrays into upright 8-bit BGR, and writing pictures."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from trtface import files
from trtface.errors import TrtfaceError
from trtface.pixels import NV12, Pixels

ImageLike = files.PathLike | np.ndarray | Image.Image | NV12  # or anything with __cuda_array_interface__

MAX_PIXELS = 256_000_000  # above a 200 MP phone photo
WRITABLE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".gif", ".ppm", ".pgm"}
)
SUFFIXES = WRITABLE_SUFFIXES | {".heic", ".heif"}
_pillow_limit = threading.Lock()
pi_heif.register_heif_opener()


def as_pixels(image: ImageLike) -> Pixels:
    if isinstance(image, Image.Image):
        return Pixels.of(_from_pillow(ImageOps.exif_transpose(image)))
    return Pixels.of(read_image(Path(image)) if isinstance(image, str | os.PathLike) else image)


def read_image(path: Path) -> np.ndarray:
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return _from_pillow(image)


def upright_size(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    with _opened(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8) and image.format != "TIFF"
        return image.size[::-1] if turned else image.size


def is_other_kind(path: Path) -> bool:
    """Whether this is a file, and no image."""
    try:
        upright_size(path)
    except TrtfaceError as error:
        return isinstance(error.__cause__, UnidentifiedImageError)
    return False


def check_pixel_count(name: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TrtfaceError(
            f"{name} has {width}x{height} pixels, over the limit of {MAX_PIXELS // 10**6} million.",
            "Shrink or split it.",
        )


def format_of(path: Path) -> str:
    kind = Image.registered_extensions().get(path.suffix.lower())
    if kind is None or path.suffix.lower() not in WRITABLE_SUFFIXES:
        raise TrtfaceError(f"Cannot tell which image format {path} means.", "End its name in .jpg or .png.")
    return kind


def write_image(path: Path, image: np.ndarray) -> None:
    kind, encoded = format_of(path), io.BytesIO()
    try:
        Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).save(encoded, kind, quality=92)
    except (OSError, ValueError) as error:
        raise TrtfaceError(f"Cannot write {path}: {error}.", "End its name in .png.") from error
    files.write_bytes(path, encoded.getvalue())


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        # Pillow's own size limit is global, and lower than a phone's photo; ours takes its place.
        with _pillow_limit:
            limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            try:
                image = Image.open(path)
            finally:
                Image.MAX_IMAGE_PIXELS = limit
        with image:
            if image.format == "EPS":  # decoding would run it, in Ghostscript
                raise UnidentifiedImageError
            check_pixel_count(path, *image.size)
            yield image
    except UnidentifiedImageError as error:
        raise TrtfaceError(f"{path} is not an image that trtface reads.", "Save it as JPEG or PNG.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise TrtfaceError(f"Cannot read {path}: {cause}.", "Check the path, and that the file is whole.") from error


def _from_pillow(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        return Pixels.of(np.asarray(image).clip(0, 65535).astype(np.uint16)).bgr()
    if image.mode == "F":
        raise TrtfaceError("The image has floating-point pixels of unknown range.", "Save it with 8 or 16 bits.")
    if image.mode == "P":
        image = image.convert("RGBA")
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    return cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)
