import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.support import PORTRAIT, assert_finds, python
from trtface import TrtfaceError, files
from trtface.images import SUFFIXES, read_image, upright_size, write_image

TURNS = Image.Transpose
STORED_AS = {2: TURNS.FLIP_LEFT_RIGHT, 3: TURNS.ROTATE_180, 4: TURNS.FLIP_TOP_BOTTOM, 5: TURNS.TRANSPOSE}
STORED_AS |= {6: TURNS.ROTATE_90, 7: TURNS.TRANSVERSE, 8: TURNS.ROTATE_270}


@pytest.fixture
def photo():
    with Image.open(PORTRAIT) as image:
        return image.crop((150, 40, 300, 140))


def assert_reads_as(path, photo):
    assert upright_size(path) == photo.size
    assert abs(read_image(path)[..., ::-1] - np.asarray(photo.convert("RGB"), float)).mean() < 6


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_orientations_come_out_upright(photo, tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    photo.transpose(STORED_AS[orientation]).save(tmp_path / f"turned{suffix}", exif=exif)
    assert_reads_as(tmp_path / f"turned{suffix}", photo)


@pytest.mark.parametrize(("mode", "name"), [("CMYK", "a.JPG"), ("RGBA", "ä ö.png"), ("RGB", "a.bmp"), ("RGB", "a.gif")])
def test_colour_modes(photo, tmp_path, mode, name):
    photo.convert(mode).save(tmp_path / name)
    assert_reads_as(tmp_path / name, photo)


def test_16_bit_grey_is_scaled(photo, tmp_path):
    Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * 257).save(tmp_path / "deep.png")
    assert_reads_as(tmp_path / "deep.png", photo.convert("L"))


@pytest.mark.parametrize("content", [b"", b"not an image", PORTRAIT.read_bytes()[:9000]], ids=len)
def test_unreadable_files_are_named(tmp_path, content):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(TrtfaceError, match=r"bad\.jpg"):
        read_image(tmp_path / "bad.jpg")


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 30000, 30000, 8, 2, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    with pytest.raises(TrtfaceError, match="30000x30000 pixels, over the limit"):
        read_image(tmp_path / "huge.png")


def test_writing_round_trips(tmp_path):
    write_image(tmp_path / "new/ü.png", read_image(PORTRAIT))
    assert (read_image(tmp_path / "new/ü.png") == read_image(PORTRAIT)).all()


@pytest.mark.parametrize(
    ("name", "mode", "settings"),
    [
        ("a.jpg", "RGB", {"progressive": True, "quality": 90}),
        ("a.JPEG", "CMYK", {"quality": 90}),
        ("a b.png", "L", {}),
        ("顔.png", "P", {}),
        ("a.png", "LA", {}),
        ("a.PNG", "RGBA", {}),
        ("a.webp", "RGB", {}),
        ("a.bmp", "RGB", {}),
        ("a.tiff", "RGB", {"compression": "tiff_lzw"}),
        ("a.avif", "RGB", {"speed": 10}),
    ],
)
def test_one_photo_in_every_format_gives_the_same_box(detector, tmp_path, name, mode, settings):
    with Image.open(PORTRAIT) as image:
        image.convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name, **settings)
    assert_finds(detector(tmp_path / name), detector(PORTRAIT).boxes, 0.9)


def test_a_phones_heic_is_turned_once(detector, tmp_path):
    code = f"""
import pillow_heif; from PIL import Image
pillow_heif.register_heif_opener()
exif = Image.Exif(); exif[0x0112] = 6
stored = Image.open({str(PORTRAIT)!r}).crop((0, 0, 400, 300)).rotate(90, expand=True)
stored.save({str(tmp_path / "a.HEIC")!r}, exif=exif.tobytes(), quality=80)
"""
    assert python("-c", code).returncode == 0
    assert upright_size(tmp_path / "a.HEIC") == (400, 300)
    assert_finds(detector(tmp_path / "a.HEIC"), detector(PORTRAIT).boxes, 0.9)


def test_every_file_of_the_format_suites_opens(data):
    paths = files.find(data / "formats", SUFFIXES)
    assert len(paths) > 100
    assert {read_image(path).shape[2] for path in paths} == {3}
