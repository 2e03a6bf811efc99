"""Image files that hold several pictures: animated GIF, WebP, PNG and AVIF, and TIFFs of several pages."""

from fractions import Fraction
from pathlib import Path

from PIL import ImageSequence

from trtface import images
from trtface.media.frame import Frame
from trtface.media.inputs.source import Frames, Source
from trtface.pixels import Pixels

_USUAL_MILLISECONDS, _PAGE_MILLISECONDS = 100, 1000  # for a frame that states no duration, as browsers do; for a page


class Animation(Source):
    path: Path
    loops: int | None = None  # as Pillow counts them; known once the first frame is read

    def __init__(self, path: Path) -> None:
        self.name, self.path = str(path), path

    def frames(self) -> Frames:
        stamp = Fraction(0)
        with images.opened(self.path) as file:
            self.paged, self.loops = file.format == "TIFF", file.info.get("loop")
            for index, picture in enumerate(ImageSequence.Iterator(file)):
                images.check_pixel_count(self.path, *picture.size)
                image, profile = images.decode(picture)
                usual = _PAGE_MILLISECONDS if self.paged else _USUAL_MILLISECONDS
                duration = Fraction(picture.info.get("duration") or usual) / 1000
                yield Frame(Pixels.of(image), self, index, float(stamp), stamp, duration, profile=profile)
                stamp += duration
