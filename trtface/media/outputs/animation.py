"""Writing an animation, or a TIFF of several pages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image, TiffImagePlugin

from trtface import files, images
from trtface.errors import TrtfaceError
from trtface.media.frame import Frame


@contextmanager
def animation_file(path: Path, loops: int | None) -> Iterator[Callable[[Frame], None]]:
    """Pillow's encoders take all the frames at once, so they wait in memory."""
    kind, durations = images.format_of(path), []
    pictures: list[Image.Image] = []

    def write(frame: Frame) -> None:
        if pictures and frame.pixels.size != pictures[0].size:
            raise TrtfaceError(f"The pages of {frame.source} differ in size.", "End the output's name in .tif.")
        if (len(pictures) + 1) * frame.image[..., 0].size > images.MAX_PIXELS:
            raise TrtfaceError(
                f"The frames of {frame.source} have over {images.MAX_PIXELS // 10**6} million pixels in all.",
                "End the output's name in .mp4.",
            )
        pictures.append(images.to_pillow(images.Decoded(frame.image, frame.profile), kind))
        durations.append(round(1000 * (frame.duration or 0)))

    yield write
    # A GIF with no count plays once, which the other formats write as 1.
    looping = {} if loops is None and kind == "GIF" else {"loop": 1 if loops is None else loops}
    with files.drafted(path) as draft, images.encoding_errors(path):
        first, *others = pictures
        settings: dict[str, Any] = {
            "duration": durations,
            "quality": images.QUALITY,
            **looping,
            "icc_profile": first.info.get("icc_profile"),
        }
        first.save(draft, kind, save_all=True, append_images=others, **settings)


@contextmanager
def paged_file(path: Path) -> Iterator[Callable[[Frame], None]]:
    def write(frame: Frame) -> None:
        with images.encoding_errors(path):
            page = images.to_pillow(images.Decoded(frame.image, frame.profile), "TIFF")
            page.save(pages, "TIFF", icc_profile=page.info.get("icc_profile"))
            pages.newFrame()

    with files.writing(path) as draft, TiffImagePlugin.AppendingTiffWriter(draft, new=True) as pages:
        yield write
