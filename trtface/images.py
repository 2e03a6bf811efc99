"""Turning files, PIL images and arrays into upright 8-bit BGR, and writing pictures."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from trtface import files
from trtface.errors import TrtfaceError

ImageLike = files.PathLike | np.ndarray | Image.Image

MAX_PIXELS = 256_000_000  # above a 200 MP phone photo
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".gif", ".ppm", ".pgm"}
)
_pillow_limit = threading.Lock()


def as_bgr(image: ImageLike) -> np.ndarray:
    """Give a uint8 array of shape (height, width, 3)."""
    if isinstance(image, np.ndarray):
        return _from_array(image)
    if isinstance(image, Image.Image):
        return _from_pillow(ImageOps.exif_transpose(image))
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image))
    raise TrtfaceError(f"Cannot detect in a {type(image).__name__}. Pass a path, a NumPy array or a PIL image.")


def read_image(path: Path) -> np.ndarray:
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return _from_pillow(image)


def upright_size(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    with _opened(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8) and image.format != "TIFF"
        return image.size[::-1] if turned else image.size


def format_of(path: Path) -> str:
    kind = Image.registered_extensions().get(path.suffix.lower())
    if kind is None or path.suffix.lower() not in SUFFIXES:
        raise TrtfaceError(f"Cannot tell which image format {path} means. End its name in .jpg or .png.")
    return kind


def write_image(path: Path, image: np.ndarray) -> None:
    kind, encoded = format_of(path), io.BytesIO()
    try:
        Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).save(encoded, kind, quality=92)
    except (OSError, ValueError) as error:
        raise TrtfaceError(f"Cannot write {path}: {error}. End its name in .png.") from error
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
            if image.width * image.height > MAX_PIXELS:
                raise TrtfaceError(
                    f"{path} has {image.width}x{image.height} pixels, over the limit of "
                    f"{MAX_PIXELS // 10**6} million. Shrink or split it."
                )
            yield image
    except UnidentifiedImageError as error:
        raise TrtfaceError(f"{path} is not an image that trtface reads. Save it as JPEG or PNG.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise TrtfaceError(f"Cannot read {path}: {cause}. Check the path, and that the file is whole.") from error


def _from_pillow(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        return _from_array(np.asarray(image).clip(0, 65535).astype(np.uint16))
    if image.mode == "F":
        raise TrtfaceError("The image has floating-point pixels of unknown range. Save it with 8 or 16 bits.")
    if image.mode == "P":
        image = image.convert("RGBA")
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    return cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)


def _from_array(array: np.ndarray) -> np.ndarray:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or array.size == 0:
        raise TrtfaceError(
            f"An image array has the shape (height, width) or (height, width, 1, 3 or 4), not {array.shape}. "
            "Pass several images as a list."
        )
    if array.dtype == np.uint16:
        array = (array >> 8).astype(np.uint8)
    if array.dtype != np.uint8:
        raise TrtfaceError(f"An image array holds uint8 or uint16, not {array.dtype}. Scale it to 0-255 and convert.")
    if channels == 3:
        return array
    return cv2.cvtColor(array, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)
