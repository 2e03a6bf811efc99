"""What every source of frames has in common."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from pathlib import Path

from trtface import images
from trtface.errors import TrtfaceError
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
        image, profile = images.read_with_profile(self.path)
        yield Frame(Pixels.of(image), self, profile=profile)

    def length(self) -> int:
        return 1


class Unreadable(Photo):
    """Stands for a subfolder that could not be listed, so that it fails in its turn and the rest are finished."""

    def __init__(self, path: Path, error: TrtfaceError) -> None:
        super().__init__(path)
        self._error = error

    def frames(self) -> Frames:
        raise self._error


class Supplied(Source):
    """A program's own frames, as one video."""

    name, borrowed = "frames", True

    def __init__(self, pictures: Iterable[images.ImageLike]) -> None:
        self._pictures = pictures

    def frames(self) -> Frames:
        for index, picture in enumerate(self._pictures):
            yield Frame(images.as_pixels(picture), self, index, index / _SUPPLIED_RATE)
