"""One source's frames, with their faces drawn or hidden, on their way to a file or a window."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trtface import images
from trtface.detections import Detections
from trtface.geometry.zones import Zones
from trtface.media.frame import Frame, Origin
from trtface.media.hiding.regions import RegionsToHide
from trtface.media.hiding.styles import hide_boxes
from trtface.media.inputs.animation import Animation
from trtface.media.outputs.drawing import draw_faces, draw_zones
from trtface.media.outputs.formats import VIDEO_FORMATS
from trtface.media.outputs.preview import Preview

_FRAMES_QUEUED = 3


@dataclass(frozen=True)
class Rendering:
    """What the renderers of one run have in common."""

    blur_style: str | None  # None draws the faces
    clear_score: float  # from which a box is surely a face
    split: float | None
    preview: Preview | None
    written: list[Path]  # each adds its files
    zones: Zones | None = None  # outlined where faces are drawn


class Renderer:
    def __init__(self, source: Origin, path: Path | None, rendering: Rendering) -> None:
        self._source, self._path, self._rendering = source, path, rendering
        hides_video = rendering.blur_style and not source.unrelated
        self._regions = RegionsToHide(source.live, rendering.clear_score) if hides_video else None
        self._stack = ExitStack()
        self._write: Callable[[Frame], None] | None = None
        self._encoder = ThreadPoolExecutor(1, "trtface-encode")
        self._queued: deque[Future[None]] = deque()

    def add(self, frame: Frame, faces: Detections) -> None:
        """Draws on the frame's own image."""
        if self._source.borrowed:
            frame.image = frame.image.copy()
        if self._rendering.blur_style:
            everyone = frame.to_hide
            assert everyone is not None
            self._hide(self._regions.add(frame, everyone) if self._regions else [(frame, everyone.boxes)])
        else:
            if self._rendering.zones:
                draw_zones(frame.image, self._rendering.zones)
            draw_faces(frame.image, faces)
            self._emit(frame)

    def finish(self) -> None:
        with self._stack, self._encoder:
            self._hide(self._regions.finish() if self._regions else [])
            self._drain(0)
        if self._path and not self._source.live:  # a recording names its own files
            self._rendering.written.append(self._path)

    def abandon(self, reason: BaseException) -> None:
        """Leaves no file."""
        self._encoder.shutdown(cancel_futures=True)
        self._stack.__exit__(_Abandoned, _Abandoned(reason), None)

    def _hide(self, covered: Iterable[tuple[Frame, np.ndarray]]) -> None:
        for frame, boxes in covered:
            assert self._rendering.blur_style
            hide_boxes(frame.image, boxes, self._rendering.blur_style)
            self._emit(frame)

    def _emit(self, frame: Frame) -> None:
        if preview := self._rendering.preview:
            preview.show(None if self._source.still else self._source, frame.source, frame.image)
        if self._path and self._source.still:
            images.write_image(self._path, frame.image, frame.profile)
        elif self._path:
            self._write = self._write or self._stack.enter_context(self._open(self._path, frame))
            self._queued.append(self._encoder.submit(self._write, frame))
            self._drain(_FRAMES_QUEUED)

    def _open(self, path: Path, first: Frame) -> AbstractContextManager[Callable[[Frame], None]]:
        """The imports are late, so that a photo does not wait for FFmpeg."""
        if isinstance(self._source, Animation) and path.suffix.lower() not in VIDEO_FORMATS:
            from trtface.media.outputs.animation import animation_file, paged_file

            return paged_file(path) if images.format_of(path) == "TIFF" else animation_file(path, self._source.loops)
        from trtface.media.outputs.recording import recording
        from trtface.media.outputs.video import video_file

        if self._source.live:
            return recording(path, self._rendering.split, self._rendering.written)
        return video_file(path, first)

    def _drain(self, most: int) -> None:
        while len(self._queued) > most:
            self._queued.popleft().result()


class _Abandoned(Exception):  # noqa: N818
    pass
