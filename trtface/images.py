"""Turning files, PIL images and arrays into upright 8-bit BGR, and writing pictures."""

import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from trtface import files
from trtface.errors import TrtfaceError, hide_passwords
from trtface.pixels import NV12, Pixels, to_8_bits

ImageLike = files.PathLike | np.ndarray | Image.Image | NV12  # or anything with __cuda_array_interface__

MAX_PIXELS = 256_000_000  # above a 200 MP phone photo
ANIMATED_SUFFIXES = frozenset({".gif", ".webp", ".png", ".apng", ".avif", ".tif", ".tiff"})
WRITABLE_SUFFIXES = ANIMATED_SUFFIXES | {".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".ppm", ".pgm", ".pnm"}
SUFFIXES = WRITABLE_SUFFIXES | {".heic", ".heif", ".hif", ".mpo", ".pbm", ".jp2", ".j2k", ".tga", ".dib", ".qoi"}
QUALITY = 92
_FORMATS_WITH_PROFILE = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")
_LONGEST_SHOWN_NAME = 400
_STRIP_PIXELS = 2**17
_pillow_limit = threading.Lock()
pi_heif.register_heif_opener()


class Orientation(NamedTuple):
    """What makes a stored picture upright, in this order."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    def apply(self, image: np.ndarray) -> np.ndarray:
        if self.transpose:
            image = cv2.transpose(image)
        if self.flip_x or self.flip_y:
            image = cv2.flip(image, -1 if self.flip_x and self.flip_y else int(self.flip_x))
        return image


_EXIF_ORIENTATIONS = {
    number: Orientation(number > 4, number in (2, 3, 6, 7), number in (3, 4, 7, 8)) for number in range(2, 9)
}


class Decoded(NamedTuple):
    image: np.ndarray  # upright uint8 BGR
    profile: bytes | None  # the ICC profile that says what its colours mean; None is sRGB


class Upload(io.BytesIO):
    """A photo's file in memory. It comes from another program, so only the decoders of common formats may read it."""

    formats = ("JPEG", "PNG", "WEBP", "BMP", "PPM", "GIF", "TIFF", "AVIF", "HEIF")
    most_pixels = 64_000_000

    def __str__(self) -> str:
        return "the upload"


def as_pixels(image: ImageLike) -> Pixels:
    if isinstance(image, Image.Image):
        return Pixels.of(decode(image).image)
    return Pixels.of(read_image(Path(image)) if isinstance(image, str | os.PathLike) else image)


def read_image(path: Path) -> np.ndarray:
    return read_with_profile(path).image


def read_with_profile(path: Path | Upload) -> Decoded:
    with opened(path) as image:
        decoded = decode(image)
        # Pillow keeps only the top 8 bits of 16-bit colour, which are nearly empty in a sensor's frame.
        if image.mode == "RGB" and image.format in ("PNG", "TIFF", "PPM") and decoded.image.max() < 64:
            encoded = path.getvalue() if isinstance(path, Upload) else path.read_bytes()
            deep = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
            if deep is not None and deep.dtype == np.uint16 and deep.shape == decoded.image.shape:
                return decoded._replace(image=to_8_bits(deep))
        return decoded


def decode(image: Image.Image) -> Decoded:
    """What is transparent becomes white, so that nothing invisible in the file can show in a copy."""
    image.load()  # a TIFF turns itself as it loads, and drops its tag
    orientation, profile = _orientation(image), image.info.get("icc_profile") or None
    if image.mode == "F":
        raise TrtfaceError("The image has floating-point pixels of unknown range.", "Save it with 8 or 16 bits.")
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        return Decoded(orientation.apply(Pixels.of(np.asarray(image).clip(0, 65535).astype(np.uint16)).bgr()), None)
    if image.mode not in ("RGB", "RGBA", "P"):  # its profile does not describe RGB, so no copy can keep it
        image, profile = _to_srgb(image, profile) if profile and image.mode in ("L", "CMYK") else image, None
    if image.has_transparency_data:
        layer, image = image.convert("RGBA"), Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return Decoded(orientation.apply(_to_bgr(image)), profile)


def upright_size(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    with opened(path) as image:
        return image.size[::-1] if _orientation(image).transpose and image.format != "TIFF" else image.size


def is_animated(path: Path) -> bool:
    """Whether the file holds several frames or pages. One that cannot be read is reported when it is decoded."""
    try:
        with opened(path) as image:
            # The further pictures in a phone's JPEG or HEIC are depth maps and previews.
            return image.format not in ("MPO", "HEIF") and bool(getattr(image, "is_animated", False))
    except TrtfaceError:
        return False


def is_other_kind(path: Path) -> bool:
    """Whether this is a file, and no image."""
    try:
        upright_size(path)
    except TrtfaceError as error:
        return isinstance(error.__cause__, UnidentifiedImageError)
    return False


def check_pixel_count(name: object, width: int, height: int, most: int = MAX_PIXELS) -> None:
    if width * height > most:
        raise TrtfaceError(
            f"{name} has {width}x{height} pixels, over the limit of {most // 10**6} million.",
            "Shrink or split it.",
        )


def format_of(path: Path) -> str:
    kind = Image.registered_extensions().get(path.suffix.lower())
    if kind is None or path.suffix.lower() not in WRITABLE_SUFFIXES:
        raise TrtfaceError(f"Cannot tell which image format {path} means.", "End its name in .jpg or .png.")
    return kind


def write_image(path: Path, image: np.ndarray, profile: bytes | None = None) -> None:
    kind, encoded = format_of(path), io.BytesIO()
    with encoding_errors(path):
        picture = to_pillow(Decoded(image, profile), kind)
        picture.save(encoded, kind, quality=QUALITY, icc_profile=picture.info.get("icc_profile"))
    files.write_bytes(path, encoded.getvalue())


def to_pillow(decoded: Decoded, kind: str) -> Image.Image:
    """For saving in this format, with the profile in its `info` or, if the format holds none, converted to sRGB."""
    picture = Image.fromarray(cv2.cvtColor(decoded.image, cv2.COLOR_BGR2RGB))
    if decoded.profile and kind not in _FORMATS_WITH_PROFILE:
        picture = _to_srgb(picture, decoded.profile)
    picture.info = {"icc_profile": decoded.profile} if decoded.profile and kind in _FORMATS_WITH_PROFILE else {}
    return picture


@contextmanager
def encoding_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        raise TrtfaceError(f"Cannot write {path}: {error}.", "Check the disk, or end its name in .png.") from error


@contextmanager
def opened(path: Path | Upload) -> Iterator[Image.Image]:
    """Any failure inside the block is reported as this file's."""
    try:
        # Pillow's own size limit is global, and lower than a phone's photo; ours takes its place.
        with _pillow_limit:
            limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            try:
                image = Image.open(path, formats=path.formats if isinstance(path, Upload) else None)
            finally:
                Image.MAX_IMAGE_PIXELS = limit
        with image:
            if image.format == "EPS":  # decoding would run it, in Ghostscript
                raise UnidentifiedImageError
            check_pixel_count(path, *image.size, path.most_pixels if isinstance(path, Upload) else MAX_PIXELS)
            yield image
    except UnidentifiedImageError as error:
        raise TrtfaceError(f"{path} is not an image that trtface reads.", "Save it as JPEG or PNG.") from error
    except TrtfaceError:
        raise
    except MemoryError as error:
        raise out_of_memory(path) from error
    except Exception as error:  # Pillow's decoders raise nearly every kind for a damaged file
        raise _unreadable(path, error) from (None if isinstance(error, FileNotFoundError) else error)


def out_of_memory(name: object) -> TrtfaceError:
    return TrtfaceError(f"There is not enough memory for {name}.", "Shrink it, or free some memory.")


def _unreadable(path: Path | Upload, error: Exception) -> TrtfaceError:
    if isinstance(path, Upload):
        return TrtfaceError(f"Cannot read {path}: {error}.", "Check that the file is whole.")
    name = str(path)
    if name.startswith("data:"):
        return TrtfaceError("A data: URL is not a file.", "Decode its base64, and save it or pass it as a PIL image.")
    name = hide_passwords(name if len(name) <= _LONGEST_SHOWN_NAME else f"{name[:60]}...")
    if re.match(r"\w\w+:/", name):
        return TrtfaceError(f"{re.sub(':/+', '://', name, count=1)} is an address, not a file.", "Download it first.")
    if re.match(r"[^/]+:\*\*\*@", name):
        return TrtfaceError(f"There is no file named {name}.", "If it is a camera's address, begin it with rtsp://.")
    cause = getattr(error, "strerror", None) or error
    return TrtfaceError(f"Cannot read {name}: {cause}.", "Check the path, and that the file is whole.")


def _to_bgr(image: Image.Image) -> np.ndarray:
    """In strips, because Pillow makes two copies of whatever it hands to NumPy."""
    width, height = image.size
    bgr, rows = np.empty((height, width, 3), np.uint8), _STRIP_PIXELS // width + 1
    for top in range(0, height, rows):
        strip = image.crop((0, top, width, min(top + rows, height)))
        rgb = np.asarray(strip if strip.mode == "RGB" else strip.convert("RGB"))
        cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR, bgr[top : top + rows])
    return bgr


def _orientation(image: Image.Image) -> Orientation:
    """Damaged EXIF counts as none, as it does in a viewer."""
    try:
        return _EXIF_ORIENTATIONS[image.getexif()[ExifTags.Base.Orientation]]
    except Exception:
        return Orientation()


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    try:
        return (
            ImageCms.profileToProfile(image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB")
            or image
        )
    except ImageCms.PyCMSError:  # a viewer ignores a damaged profile too
        return image
