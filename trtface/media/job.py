"""The whole of `trtface detect`, for the CLI and for programs: sources in, every kind of output out."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from trtface import files, images
from trtface.constants import BLUR_THRESHOLD
from trtface.detections import Detections
from trtface.errors import TrtfaceError, hide_passwords
from trtface.media.frame import Frame
from trtface.media.inputs.live import Patience
from trtface.media.inputs.naming import sources_named
from trtface.media.inputs.source import Source
from trtface.media.outputs.painter import Painter
from trtface.media.outputs.paths import picture_paths, refuse_clashes, short_names
from trtface.media.outputs.preview import Preview
from trtface.media.outputs.tables import CsvTable, csv_table
from trtface.media.stream import in_turn, together

if TYPE_CHECKING:
    from trtface.detector import Detector

log = logging.getLogger("trtface")
OnFrame = Callable[[Frame, Detections], None]


@dataclass
class Report:
    frames: int = 0
    written: list[Path] = field(default_factory=list)  # the pictures and videos
    errors: list[TrtfaceError] = field(default_factory=list)


class Job:
    """Making one checks every path, so that a mistake shows before any work."""

    def __init__(
        self,
        names: Sequence[Any],
        output: Path | None = None,
        *,
        blur: bool = False,
        csv: Path | None = None,
        crops: Path | None = None,
        preview: bool = False,
        patience: Patience = Patience(),  # noqa: B008
        protected: Iterable[Path] = (),
    ) -> None:
        if blur and not (output or preview):
            raise TrtfaceError("Blurring changes no input, so it needs somewhere to go. Name an output with -o.")
        self._names = short_names((name, sources_named(name, patience)) for name in names)
        self.sources = list(self._names)
        self._paths = picture_paths(self._names, output) if output else {}
        self._inputs = files.Inputs([*filter(None, (source.path for source in self.sources)), *protected])
        planned = [(source.name, path) for source, path in self._paths.items()]
        planned += [(source.name, crops / f"{name}.crops") for source, name in self._names.items()] if crops else []
        refuse_clashes([*planned, *([("the table", csv)] if csv else [])], self._inputs)
        self._blur, self._csv, self._crops, self._wants_preview = blur, csv, crops, preview
        self._planned = set(self._paths.values())
        self._preview: Preview | None = None
        self._table: CsvTable | None = None
        self.report = Report()

    def threshold(self, asked: float | None) -> float | None:
        """A face left showing is worse than a blurred wall."""
        return BLUR_THRESHOLD if self._blur and asked is None else asked

    def run(self, detector: "Detector", on_frame: OnFrame) -> Report:
        """Files first, one after another, and then the live sources together until Ctrl-C."""
        with ExitStack() as stack:
            self._preview = stack.enter_context(closing(Preview())) if self._wants_preview else None
            self._table = stack.enter_context(csv_table(self._csv)) if self._csv else None
            for still, group in groupby((each for each in self.sources if not each.live), lambda each: each.still):
                if still:
                    self._photos(detector, list(group), on_frame)
                else:
                    for source in group:
                        self._videos(detector, [source], on_frame)
            if live := [source for source in self.sources if source.live]:
                self._videos(detector, live, on_frame)
            if self._preview and self.sources[-1].still and not live:
                self._preview.wait()
        return self.report

    def _photos(self, detector: "Detector", photos: list[Source], on_frame: OnFrame) -> None:
        with closing(in_turn(detector, photos, self._fail)) as results:
            for frame, faces in results:
                painter = self._painter(frame.origin)
                try:
                    self._take(frame, faces, painter, on_frame)
                    self._finish(frame.origin, painter)
                except TrtfaceError as error:
                    self._fail(error)

    def _videos(self, detector: "Detector", sources: list[Source], on_frame: OnFrame) -> None:
        """A recording keeps what it has when it is stopped or fails. A file's copy is whole, or is not written."""
        live, painters = sources[0].live, {}
        try:
            with closing(together(detector, sources, self._fail if live else None)) as results:
                for frame, faces in results:
                    if frame.origin not in painters:
                        painters[frame.origin] = self._painter(frame.origin)
                    self._take(frame, faces, painters[frame.origin], on_frame)
        except BaseException as error:
            while painters:
                source, painter = painters.popitem()
                if live:
                    self._finish(source, painter)
                elif painter:
                    painter.abandon(error)
            if isinstance(error, TrtfaceError):
                self._fail(error)
            elif not (live and isinstance(error, KeyboardInterrupt)):
                raise
        for source, painter in painters.items():
            try:
                self._finish(source, painter)
            except TrtfaceError as error:
                self._fail(error)

    def _painter(self, source: Source) -> Painter | None:
        path = self._paths.get(source)
        return Painter(source, path, self._blur, self._preview) if path or self._preview else None

    def _take(self, frame: Frame, faces: Detections, painter: Painter | None, on_frame: OnFrame) -> None:
        if self._blur and painter and not faces.complete and frame.origin.still:
            raise TrtfaceError(
                f"The budget ran out on {frame.source}, so a face may be left showing. Drop --budget-ms."
            )
        self.report.frames += 1
        on_frame(frame, faces)
        if self._table:
            self._table.add(frame, faces)
        if self._crops:
            self._write_crops(self._crops, frame, faces)
        if painter:
            painter.add(frame, faces)
        if self._preview and self._preview.closed:
            raise KeyboardInterrupt

    def _write_crops(self, folder: Path, frame: Frame, faces: Detections) -> None:
        numbers = range(len(faces)) if faces.ids is None else faces.ids.tolist()
        corners = np.hstack([np.floor(faces.boxes[:, :2]), np.ceil(faces.boxes[:, 2:])]).astype(int).tolist()
        for number, (x1, y1, x2, y2) in zip(numbers, corners, strict=True):
            part = f"face{number}" if frame.origin.still else f"face{number}-frame{frame.index:06}"
            path = folder / f"{self._names[frame.origin]}-{part}.jpg"
            self._inputs.refuse(path)
            if path in self._planned:
                raise TrtfaceError(f"{path} would be both a crop and a drawn picture. Give them separate folders.")
            images.write_image(path, frame.image[y1:y2, x1:x2])

    def _finish(self, source: Source, painter: Painter | None) -> None:
        if painter:
            painter.finish()
            self.report.written += filter(None, [self._paths.get(source)])

    def _fail(self, error: TrtfaceError) -> None:
        log.error(hide_passwords(f"error: {error}"))
        self.report.errors.append(TrtfaceError(*error.args))  # without its traceback, which holds a photo
