"""`trtface detect`."""

import logging
import os
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass

from trtface.cli.common import detector_keywords, load_calibrated, model_inputs
from trtface.concurrency import share_one_heap
from trtface.detections import Detections
from trtface.detector import Detector
from trtface.errors import TrtfaceError
from trtface.media.frame import Frame, Origin
from trtface.media.inputs.live import ReconnectPolicy
from trtface.media.inputs.source import Source
from trtface.media.job import Job
from trtface.media.outputs.tables import event_line, json_line
from trtface.progress import progress

log = logging.getLogger("trtface")

_MOST_VIDEOS_MEASURED = 100
_OTHER_OUTPUTS = ("output", "csv", "crops", "best_shots", "mqtt", "preview")  # than stdout
_JOB_OPTIONS = ("blur", "blur_style", "split", "csv", "crops", "best_shots", "align", "mqtt", "mqtt_ca", "preview")


def run(args: Namespace) -> int:
    share_one_heap()
    if args.output and args.output.suffix.lower() == ".csv" and not args.csv:
        args.csv, args.output = args.output, None
    if (args.blur or args.blur_style) and not (args.output or args.preview):
        args.usage_error("--blur never changes the input, so it needs -o or --preview")
    if args.align and not (args.crops or args.best_shots):
        args.usage_error("--align shapes the pictures of --crops and --best-shots, so it needs one of them")
    if args.mqtt_ca and not args.mqtt:
        args.usage_error("--mqtt-ca needs --mqtt")
    printer = _Printer(only_output=not any(getattr(args, name) for name in _OTHER_OUTPUTS))
    job = Job(
        args.sources,
        args.output,
        **{name: getattr(args, name) for name in _JOB_OPTIONS},
        on_event=(lambda event: say(event_line(event))) if args.events else None,
        event_shots=False,
        policy=ReconnectPolicy(args.timeout, args.reconnects),
        protected=model_inputs(args),
    )
    tallies: dict[Origin, _Tally] = {}
    in_words = not (args.json or args.events)
    quiet = any(source.live for source in job.sources) and not sys.stderr.isatty()  # a bar would fill a service's log

    loaded = load_calibrated(args)
    keywords = detector_keywords(args) | {"zones": args.zones}
    with (
        Detector(loaded, **job.detector_keywords(keywords, loaded.spec)) as detector,
        progress(None, "detecting", "frames", total=_length(job.sources), delay=1, leave=False, disable=quiet) as bar,
    ):

        def say(line: str) -> None:
            if printer.is_terminal:
                bar.clear()
            printer.say(line)

        def on_frame(frame: Frame, faces: Detections) -> None:
            bar.update()
            if args.json:
                say(json_line(frame, faces))
            elif frame.origin.still and in_words:
                unfinished = "" if faces.complete else " (the time budget ended the search)"
                say(f"{frame.source}: {_count(len(faces), 'face')}{unfinished}")
            if not frame.origin.still:
                tallies.setdefault(frame.origin, _Tally()).add(frame, faces)

        summary = job.run(detector, on_frame)

    for source, tally in tallies.items():
        (say if in_words else log.info)(f"{source.name}: {tally}")
    written = [args.output] if len(summary.written) > 1 and args.output.is_dir() else summary.written
    folders = [folder for folder in (args.crops, args.best_shots) if folder and folder.exists()]
    for path in filter(None, (*written, summary.table, *folders)):
        log.info(f"Wrote {path}")
    return int(bool(summary.errors) or printer.failed)


class _Printer:
    """Prints to stdout. If that stops taking text, as it does after `| head`, the run's files are still finished."""

    def __init__(self, only_output: bool) -> None:
        if sys.stdout is None and only_output:
            raise TrtfaceError("Standard output is closed, so the results have nowhere to go.", "Use --csv or -o.")
        self._only_output, self.failed = only_output, False
        self.is_terminal = sys.stdout is not None and sys.stdout.isatty()

    def say(self, line: str) -> None:
        try:
            print(line.encode(errors="replace").decode(), flush=True)
        except OSError as error:
            if self._only_output:
                raise
            log.warning(f"Cannot print any more ({error.strerror}). The output files are still being written.")
            self.failed = not isinstance(error, BrokenPipeError)
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), sys.stdout.fileno())


@dataclass
class _Tally:
    frames: int = 0
    faces: int = 0
    tracks: int = 0
    dropped: int = 0
    total_delay: float = 0
    longest_delay: float | None = None  # None unless it is live

    def add(self, frame: Frame, faces: Detections) -> None:
        self.frames, self.faces, self.dropped = self.frames + 1, self.faces + len(faces), frame.dropped
        if faces.ids is not None:
            self.tracks = max(self.tracks, int(faces.ids.max(initial=-1)) + 1)
        if frame.delay is not None:
            self.total_delay += frame.delay
            self.longest_delay = max(self.longest_delay or 0, frame.delay)

    def __str__(self) -> str:
        text = f"{_count(self.frames, 'frame')}, {_count(self.faces, 'face')} in {_count(self.tracks, 'track')}"
        if self.longest_delay is None:
            return text
        mean, longest = 1e3 * self.total_delay / self.frames, 1e3 * self.longest_delay
        return f"{text}; {self.dropped} dropped; capture to boxes {mean:.1f} ms on average, {longest:.1f} ms at most"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _length(sources: list[Source]) -> int | None:
    if sum(not source.still for source in sources) <= _MOST_VIDEOS_MEASURED:
        with suppress(TrtfaceError):  # reported in its turn
            lengths = [source.length() for source in sources]
            return sum(filter(None, lengths)) if all(lengths) else None
    return None
