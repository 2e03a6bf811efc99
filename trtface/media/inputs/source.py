"""What every source of frames has in common."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from pathlib import Path

from trtface import images
from trtface.media.frame import Frame, Origin
from trtface.pixels import Pixels

Frames = Generator[Frame, None, None]

_SUPPLIED_RATE = 30  # frames a second; bare pictures have no times of their own


class Source(Origin, ABC):
    @abstractmethod
    def frames(self) -> Frames: ...

    def length(self) -> int | None:
        """In frames, for a progress bar."""
        return None


class Photo(Source):
    still = True
    path: Path

    def __init__(self, path: Path) -> None:
        self.name, self.path = str(path), path

    def frames(self) -> Frames:
        yield Frame(Pixels.of(images.read_image(self.path)), self)

    def length(self) -> int:
        return 1


class Supplied(Source):
    """A program's own frames, as one video."""

    name, borrowed = "frames", True

    def __init__(self, pictures: Iterable[images.ImageLike]) -> None:
        self._pictures = pictures

    def frames(self) -> Frames:
        for index, picture in enumerate(self._pictures):
            yield Frame(images.as_pixels(picture), self, index, index / _SUPPLIED_RATE)
