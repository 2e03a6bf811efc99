"""The whole of `trtface detect`, for the CLI and for programs: sources in, every kind of output out."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trtface import files, images
from trtface.checks import check_choice, check_number
from trtface.contract import Contract
from trtface.detections import Detections
from trtface.errors import TrtfaceError, hide_passwords
from trtface.geometry.alignment import no_landmarks_error
from trtface.geometry.zones import Zones
from trtface.media.events import Event, OnEvent, Subscription
from trtface.media.frame import Frame, Origin
from trtface.media.hiding import BLUR_STYLES
from trtface.media.hiding.settings import hiding_keywords
from trtface.media.hiding.tiles import TiledDetector
from trtface.media.inputs.live import ReconnectPolicy
from trtface.media.inputs.naming import sources_by_name
from trtface.media.inputs.source import Source
from trtface.media.outputs.crops import BestShots, Crops, Reserved
from trtface.media.outputs.paths import picture_paths, refuse_clashes, short_names
from trtface.media.outputs.preview import Preview
from trtface.media.outputs.renderer import Renderer, Rendering
from trtface.media.outputs.tables import CsvTable, csv_table
from trtface.media.stream import FrameDetector, FrameStream, detect_group, groups

if TYPE_CHECKING:
    from trtface.media.outputs.mqtt import Broker, Publisher

log = logging.getLogger("trtface")
OnFrame = Callable[[Frame, Detections], None]


@dataclass
class RunSummary:
    frames: int = 0
    written: list[Path] = field(default_factory=list)  # the pictures and videos
    table: Path | None = None
    dropped_events: int = 0  # those that did not reach the MQTT broker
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
        best_shots: Path | None = None,
        align: bool = False,
        on_event: OnEvent | None = None,
        event_shots: bool = True,
        mqtt: str | None = None,
        mqtt_ca: Path | None = None,
        preview: bool = False,
        caller_shows: bool = False,
        policy: ReconnectPolicy = ReconnectPolicy(),  # noqa: B008
        protected: Iterable[Path] = (),
    ) -> None:
        """Without `event_shots`, the events given to `on_event` hold a picture only if it is also saved.

        With `caller_shows`, hiding needs no output here, because the caller covers each frame's `to_hide` itself.
        """
        self._blur_style = blur_style or (BLUR_STYLES[0] if blur else None)
        if self._blur_style:
            check_choice("blur_style", self._blur_style, BLUR_STYLES)
            if not (output or preview or caller_shows):
                raise TrtfaceError("Hiding faces never changes the input, so it needs an output.", "Name one with -o.")
        check_number("split", split, 1)
        named = sources_by_name(names, policy)
        short, self.sources = short_names(named), [source for _, sources in named for source in sources]
        self._live = any(source.live for source in self.sources)
        if split and not (output and self._live):
            raise TrtfaceError("--split divides the recording of a live source.", "Name a camera or stream, and -o.")
        if (best_shots or on_event or mqtt) and all(source.still for source in self.sources):
            raise TrtfaceError(
                "Best shots and events come from tracks, which photos do not have.",
                "Name a video, camera or stream. For photos, use --crops or --json.",
            )
        self._paths = picture_paths(short, output) if output else {}
        inputs = files.Inputs([*filter(None, (source.path for source in self.sources)), *protected])
        planned = [(source.name, path) for source, path in self._paths.items()]
        planned += [(source.name, crops / f"{name}.crops") for source, name in short.items()] if crops else []
        planned += [(each.name, best_shots / f"{name}.shots") for each, name in short.items()] if best_shots else []
        refuse_clashes([*planned, *([("the table", csv)] if csv else [])], inputs)
        reserved = Reserved(inputs, set(self._paths.values()))
        self._crops = Crops(crops, short, reserved, align) if crops else None
        self._shots = BestShots(best_shots, short, reserved) if best_shots else None
        pictured = bool(best_shots or (on_event and event_shots))
        self._subscription = Subscription(self._tell, pictured, align) if best_shots or on_event or mqtt else None
        self._align, self._on_event = align, on_event
        self._broker = None if mqtt is None else _broker_at(mqtt, mqtt_ca)
        self._publisher: Publisher | None = None
        self._hiding_zones: Zones | None = None
        self._csv, self._split, self._wants_preview = csv, split, preview
        self._table: CsvTable | None = None
        self.summary = RunSummary()

    def detector_keywords(self, asked: dict[str, Any], contract: Contract) -> dict[str, Any]:
        """Hiding must look everywhere, so the job then keeps the zones, and applies them to what is reported."""
        if not self._blur_style:
            return asked
        self._hiding_zones = None if asked.get("zones") is None else Zones(asked["zones"])
        return hiding_keywords(asked | {"zones": None}, contract)

    def run(self, detector: FrameDetector, on_frame: OnFrame) -> RunSummary:
        """Files first, one after another, and then the live sources together until Ctrl-C."""
        tiled, summary = TiledDetector(detector) if self._blur_style else None, self.summary
        if self._align and not detector.has_landmarks:
            raise no_landmarks_error()
        if self._shots:
            self._shots.prepare()
        with ExitStack() as stack:
            preview = stack.enter_context(closing(Preview())) if self._wants_preview else None
            self._rendering = Rendering(
                self._blur_style, detector.contract.threshold, self._split, preview, summary.written, detector.zones
            )
            if self._csv:
                self._table = stack.enter_context(csv_table(self._csv, self._live))
                summary.table = self._table.path
            if self._broker:
                stack.enter_context(self._publishing(self._broker))
            for group in groups(self.sources):
                first = group[0]
                on_error = self._fail if first.still or first.live else None
                results = detect_group(detector, group, on_error, tiled, self._hiding_zones, self._subscription)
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

    def _tell(self, event: Event) -> None:
        """A shot that cannot be saved stops nothing: its event is still told."""
        jpeg = None
        if self._shots and event.best_shot is not None:
            with self._confined(event.origin):
                event = replace(event, best_shot_path=(path := self._shots.save(event)))
                jpeg = files.read_bytes(path) if self._publisher else None
        if self._publisher:
            self._publisher.publish(event, jpeg)
        if self._on_event:
            self._on_event(event)

    @contextmanager
    def _publishing(self, broker: "Broker") -> Iterator[None]:
        """Outages are part of a live run. Files can be run again, so there a dropped event is a failure."""
        with closing(publisher := broker.publisher()):
            self._publisher = publisher
            yield
        self.summary.dropped_events = publisher.dropped
        if publisher.dropped and not self._live:
            self._fail(TrtfaceError(f"Not every event reached the {broker}.", "Check it, and run this again."))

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


def _broker_at(url: str, authority: Path | None) -> "Broker":
    from trtface.media.outputs.mqtt import Broker  # late, so that other runs do not wait for paho and ssl

    return Broker.at(url, authority)
