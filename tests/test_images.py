import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.support import PORTRAIT, assert_finds, python
from trtface import TrtfaceError, files
from trtface.images import SUFFIXES, Upload, as_pixels, read_image, read_with_profile, upright_size, write_image
from trtface.media.job import Job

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


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("grey", [False, True])
def test_a_sensors_frame_is_scaled_by_the_bits_that_it_uses(photo, tmp_path, bits, grey):
    plain = photo.convert("L" if grey else "RGB")
    deep = np.asarray(plain)[..., :: 1 if grey else -1].astype(np.uint16) << (bits - 8)
    cv2.imwrite(str(tmp_path / "a.png"), deep)
    assert_reads_as(tmp_path / "a.png", plain)
    assert (as_pixels(deep).bgr() == read_image(tmp_path / "a.png")).all()


def test_exif_with_a_resolution_stored_as_text_still_turns_the_photo(photo, tmp_path):
    entries = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    photo.transpose(STORED_AS[6]).save(tmp_path / "a.jpg", exif=exif)
    assert_reads_as(tmp_path / "a.jpg", photo)
    with Image.open(tmp_path / "a.jpg") as image:
        assert as_pixels(image).size == photo.size


def test_exif_that_is_nonsense_is_ignored(photo, tmp_path):
    photo.save(tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    assert_reads_as(tmp_path / "a.png", photo)


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_what_is_transparent_never_shows(photo, tmp_path, name):
    photo.putalpha(Image.fromarray(np.tile(np.arange(150) >= 50, (100, 1))))
    photo.save(tmp_path / name)
    image = read_image(tmp_path / name)
    assert image[:, :50].min() == 255
    assert image[:, 50:].std() > 30


def test_copies_and_crops_keep_their_colours(detector, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")  # red for blue
    with Image.open(PORTRAIT) as image:
        image.save(tmp_path / "a.png", icc_profile=swapped, compress_level=1)
    for name in ("b.jpg", "b.bmp"):
        Job([tmp_path / "a.png"], tmp_path / name, crops=tmp_path).run(detector, lambda *_: None)
    assert [read_with_profile(tmp_path / name).profile for name in ("b.jpg", "a.png-face0.jpg")] == [swapped] * 2
    assert cv2.absdiff(read_image(tmp_path / "b.bmp"), read_image(PORTRAIT)[..., ::-1])[250:].mean() < 2


def test_a_file_in_memory_reads_as_it_does_on_disk():
    assert np.array_equal(read_with_profile(Upload(PORTRAIT.read_bytes())).image, read_image(PORTRAIT))
