"""One source's frames, with their faces drawn or hidden, on their way to a file or a window."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trtface import images
from trtface.detections import Detections
from trtface.media.frame import Frame, Origin
from trtface.media.outputs.drawing import draw_faces
from trtface.media.outputs.hiding import RegionsToHide, hide_boxes
from trtface.media.outputs.preview import Preview

if TYPE_CHECKING:
    from trtface.media.outputs.video import VideoWriter

_FRAMES_QUEUED = 3


class Renderer:
    def __init__(self, source: Origin, path: Path | None, blur: bool, preview: Preview | None) -> None:
        self._source, self._path, self._blur, self._preview = source, path, blur, preview
        self._regions = RegionsToHide(source.live) if blur and not source.still else None
        self._stack = ExitStack()
        self._writer: VideoWriter | None = None
        self._encoder = ThreadPoolExecutor(1, "trtface-encode")
        self._queued: deque[Future[None]] = deque()

    def add(self, frame: Frame, faces: Detections) -> None:
        """Draws on the frame's own image."""
        if self._source.borrowed:
            frame.image = frame.image.copy()
        if not self._blur:
            draw_faces(frame.image, faces)
            self._emit(frame)
        else:
            self._hide(self._regions.add(frame, faces) if self._regions else [(frame, faces.boxes)])

    def finish(self) -> None:
        try:
            self._hide(self._regions.finish() if self._regions else [])
            self._drain(0)
        except BaseException as error:
            self.abandon(error)
            raise
        self._encoder.shutdown()
        self._stack.close()

    def abandon(self, reason: BaseException) -> None:
        """Leaves no file."""
        self._encoder.shutdown(cancel_futures=True)
        self._stack.__exit__(_Abandoned, _Abandoned(reason), None)

    def _hide(self, covered: Iterable[tuple[Frame, np.ndarray]]) -> None:
        for frame, boxes in covered:
            hide_boxes(frame.image, boxes)
            self._emit(frame)

    def _emit(self, frame: Frame) -> None:
        if self._preview:
            self._preview.show(None if self._source.still else self._source, frame.source, frame.image)
        if self._path and self._source.still:
            images.write_image(self._path, frame.image)
        elif self._path:
            if self._writer is None:
                from trtface.media.outputs.video import video_writer

                self._writer = self._stack.enter_context(video_writer(self._path, frame))
            self._queued.append(self._encoder.submit(self._writer.write, frame, frame.image))
            self._drain(_FRAMES_QUEUED)

    def _drain(self, most: int) -> None:
        while len(self._queued) > most:
            self._queued.popleft().result()


class _Abandoned(Exception):  # noqa: N818
    pass
