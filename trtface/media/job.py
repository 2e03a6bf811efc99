"""The whole of `trtface detect`, for the CLI and for programs: sources in, every kind of output out."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trtface import files, images
from trtface.checks import check_choice, check_number
from trtface.contract import Contract
from trtface.detections import Detections
from trtface.errors import TrtfaceError, hide_passwords
from trtface.media.frame import Frame, Origin
from trtface.media.hiding import BLUR_STYLES
from trtface.media.hiding.settings import hiding_keywords
from trtface.media.hiding.tiles import TiledDetector
from trtface.media.inputs.live import ReconnectPolicy
from trtface.media.inputs.naming import sources_by_name
from trtface.media.inputs.source import Source
from trtface.media.outputs.crops import Crops
from trtface.media.outputs.paths import picture_paths, refuse_clashes, short_names
from trtface.media.outputs.preview import Preview
from trtface.media.outputs.renderer import Renderer, Rendering
from trtface.media.outputs.tables import CsvTable, csv_table
from trtface.media.stream import FrameDetector, FrameStream, detect_group, groups

log = logging.getLogger("trtface")
OnFrame = Callable[[Frame, Detections], None]


@dataclass
class RunSummary:
    frames: int = 0
    written: list[Path] = field(default_factory=list)  # the pictures and videos
    table: Path | None = None
    errors: list[TrtfaceError] = field(default_factory=list)


class Job:
    """Making one checks every path, so that a mistake shows before any work."""

    def __init__(
        self,
        names: Sequence[Any],
        output: Path | None = None,
        *,
        blur: bool = False,
        blur_style: str | None = None,
        split: float | None = None,
        csv: Path | None = None,
        crops: Path | None = None,
        preview: bool = False,
        policy: ReconnectPolicy = ReconnectPolicy(),  # noqa: B008
        protected: Iterable[Path] = (),
    ) -> None:
        self._blur_style = blur_style or (BLUR_STYLES[0] if blur else None)
        if self._blur_style:
            check_choice("blur_style", self._blur_style, BLUR_STYLES)
            if not (output or preview):
                raise TrtfaceError("Hiding faces never changes the input, so it needs an output.", "Name one with -o.")
        check_number("split", split, 1)
        named = sources_by_name(names, policy)
        short, self.sources = short_names(named), [source for _, sources in named for source in sources]
        self._live = any(source.live for source in self.sources)
        if split and not (output and self._live):
            raise TrtfaceError("--split divides the recording of a live source.", "Name a camera or stream, and -o.")
        self._paths = picture_paths(short, output) if output else {}
        inputs = files.Inputs([*filter(None, (source.path for source in self.sources)), *protected])
        planned = [(source.name, path) for source, path in self._paths.items()]
        planned += [(source.name, crops / f"{name}.crops") for source, name in short.items()] if crops else []
        refuse_clashes([*planned, *([("the table", csv)] if csv else [])], inputs)
        self._crops = Crops(crops, short, inputs, set(self._paths.values())) if crops else None
        self._csv, self._split, self._wants_preview = csv, split, preview
        self._table: CsvTable | None = None
        self.summary = RunSummary()

    def detector_keywords(self, asked: dict[str, Any], contract: Contract) -> dict[str, Any]:
        return hiding_keywords(asked, contract) if self._blur_style else asked

    def run(self, detector: FrameDetector, on_frame: OnFrame) -> RunSummary:
        """Files first, one after another, and then the live sources together until Ctrl-C."""
        tiled, summary = TiledDetector(detector) if self._blur_style else None, self.summary
        with ExitStack() as stack:
            preview = stack.enter_context(closing(Preview())) if self._wants_preview else None
            self._rendering = Rendering(
                self._blur_style, detector.contract.threshold, self._split, preview, summary.written
            )
            if self._csv:
                self._table = stack.enter_context(csv_table(self._csv, self._live))
                summary.table = self._table.path
            for group in groups(self.sources):
                first = group[0]
                results = detect_group(detector, group, self._fail if first.still or first.live else None, tiled)
                with closing(results):
                    if first.still:
                        self._photos(results, on_frame)
                    else:
                        self._videos(results, first, on_frame)
            if preview and self.sources[-1].still and not self._live:
                preview.wait()
        return summary

    def _photos(self, results: FrameStream, on_frame: OnFrame) -> None:
        for frame, faces in results:
            self._report(frame, faces, on_frame)
            with self._confined(frame.origin):
                self._render(frame, faces, renderer := self._renderer(frame.origin))
                if renderer:
                    renderer.finish()

    def _videos(self, results: FrameStream, first: Source, on_frame: OnFrame) -> None:
        """A recording keeps what it has when it is stopped or fails. A file's copy is whole, or is not written."""
        renderers: dict[Origin, Renderer | None] = {}
        with self._confined(first):
            try:
                for frame, faces in results:
                    if frame.origin not in renderers:
                        renderers[frame.origin] = self._renderer(frame.origin)
                    self._report(frame, faces, on_frame)
                    self._render(frame, faces, renderers[frame.origin])
            except BaseException as error:
                if not first.live and (renderer := renderers.pop(first, None)):
                    renderer.abandon(error)
                if not (first.live and isinstance(error, KeyboardInterrupt)):
                    raise
            finally:
                for source, renderer in renderers.items():
                    with self._confined(source):
                        if renderer:
                            renderer.finish()

    def _renderer(self, source: Origin) -> Renderer | None:
        path = self._paths.get(source)
        return Renderer(source, path, self._rendering) if path or self._rendering.preview else None

    def _report(self, frame: Frame, faces: Detections, on_frame: OnFrame) -> None:
        self.summary.frames += 1
        if self._table:
            self._table.add(frame, faces)
        on_frame(frame, faces)

    def _render(self, frame: Frame, faces: Detections, renderer: Renderer | None) -> None:
        if self._crops:
            self._crops.add(frame, faces)
        if renderer:
            renderer.add(frame, faces)
        if self._rendering.preview and self._rendering.preview.closed:
            raise KeyboardInterrupt

    @contextmanager
    def _confined(self, source: Origin) -> Iterator[None]:
        """A failure stays with its source, and the others are finished."""
        try:
            yield
        except TrtfaceError as error:
            self._fail(error)
        except MemoryError:
            self._fail(images.out_of_memory(source.name))

    def _fail(self, error: TrtfaceError) -> None:
        log.error(hide_passwords(f"error: {error}"))
        self.summary.errors.append(TrtfaceError(*error.args))  # without its traceback, which holds a photo
