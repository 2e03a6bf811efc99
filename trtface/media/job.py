"""The whole of `trtface detect`, for the CLI and for programs: sources in, every kind of output out."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from trtface import files, images
from trtface.contract import Contract
from trtface.detections import Detections
from trtface.errors import TrtfaceError, hide_passwords
from trtface.media.frame import Frame, Origin
from trtface.media.inputs.live import ReconnectPolicy
from trtface.media.inputs.naming import sources_named
from trtface.media.inputs.source import Source
from trtface.media.outputs.paths import picture_paths, refuse_clashes, short_names
from trtface.media.outputs.preview import Preview
from trtface.media.outputs.renderer import Renderer
from trtface.media.outputs.tables import CsvTable, csv_table
from trtface.media.stream import FrameDetector, detect_group, groups

log = logging.getLogger("trtface")
OnFrame = Callable[[Frame, Detections], None]


@dataclass
class RunSummary:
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
        policy: ReconnectPolicy = ReconnectPolicy(),  # noqa: B008
        protected: Iterable[Path] = (),
    ) -> None:
        if blur and not (output or preview):
            raise TrtfaceError("Blurring changes no input, so it needs somewhere to go.", "Name an output with -o.")
        named = [(name, sources_named(name, policy)) for name in names]
        self._names, self.sources = short_names(named), [source for _, sources in named for source in sources]
        self._paths = picture_paths(self._names, output) if output else {}
        self._inputs = files.Inputs([*filter(None, (source.path for source in self.sources)), *protected])
        planned = [(source.name, path) for source, path in self._paths.items()]
        planned += [(source.name, crops / f"{name}.crops") for source, name in self._names.items()] if crops else []
        refuse_clashes([*planned, *([("the table", csv)] if csv else [])], self._inputs)
        self._blur, self._csv, self._crops, self._wants_preview = blur, csv, crops, preview
        self._planned = set(self._paths.values())
        self._preview: Preview | None = None
        self._table: CsvTable | None = None
        self.summary = RunSummary()

    def threshold(self, asked: float | None, contract: Contract) -> float | None:
        """A face left showing is worse than a blurred wall."""
        return contract.hiding_threshold if self._blur and asked is None else asked

    def run(self, detector: FrameDetector, on_frame: OnFrame) -> RunSummary:
        """Files first, one after another, and then the live sources together until Ctrl-C."""
        with ExitStack() as stack:
            self._preview = stack.enter_context(closing(Preview())) if self._wants_preview else None
            self._table = stack.enter_context(csv_table(self._csv)) if self._csv else None
            for group in groups(self.sources):
                (self._photos if group[0].still else self._videos)(detector, group, on_frame)
            if self._preview and self.sources[-1].still and not any(source.live for source in self.sources):
                self._preview.wait()
        return self.summary

    def _photos(self, detector: FrameDetector, photos: list[Source], on_frame: OnFrame) -> None:
        with closing(detect_group(detector, photos, self._fail)) as results:
            for frame, faces in results:
                renderer = self._renderer(frame.origin)
                try:
                    self._take(frame, faces, renderer, on_frame)
                    self._finish(frame.origin, renderer)
                except TrtfaceError as error:
                    self._fail(error)

    def _videos(self, detector: FrameDetector, sources: list[Source], on_frame: OnFrame) -> None:
        """A recording keeps what it has when it is stopped or fails. A file's copy is whole, or is not written."""
        live, renderers = sources[0].live, {}
        try:
            with closing(detect_group(detector, sources, self._fail if live else None)) as results:
                for frame, faces in results:
                    if frame.origin not in renderers:
                        renderers[frame.origin] = self._renderer(frame.origin)
                    self._take(frame, faces, renderers[frame.origin], on_frame)
        except BaseException as error:
            while renderers:
                source, renderer = renderers.popitem()
                if live:
                    self._finish(source, renderer)
                elif renderer:
                    renderer.abandon(error)
            if isinstance(error, TrtfaceError):
                self._fail(error)
            elif not (live and isinstance(error, KeyboardInterrupt)):
                raise
        for source, renderer in renderers.items():
            try:
                self._finish(source, renderer)
            except TrtfaceError as error:
                self._fail(error)

    def _renderer(self, source: Origin) -> Renderer | None:
        path = self._paths.get(source)
        return Renderer(source, path, self._blur, self._preview) if path or self._preview else None

    def _take(self, frame: Frame, faces: Detections, renderer: Renderer | None, on_frame: OnFrame) -> None:
        if self._blur and renderer and not faces.complete and frame.origin.still:
            raise TrtfaceError(
                f"The budget ran out on {frame.source}, so a face may be left showing.", "Drop --budget-ms."
            )
        self.summary.frames += 1
        on_frame(frame, faces)
        if self._table:
            self._table.add(frame, faces)
        if self._crops:
            self._write_crops(self._crops, frame, faces)
        if renderer:
            renderer.add(frame, faces)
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
                raise TrtfaceError(f"{path} would be both a crop and a drawn picture.", "Give them separate folders.")
            images.write_image(path, frame.image[y1:y2, x1:x2])

    def _finish(self, source: Origin, renderer: Renderer | None) -> None:
        if renderer:
            renderer.finish()
            self.summary.written += filter(None, [self._paths.get(source)])

    def _fail(self, error: TrtfaceError) -> None:
        log.error(hide_passwords(f"error: {error}"))
        self.summary.errors.append(TrtfaceError(*error.args))  # without its traceback, which holds a photo
