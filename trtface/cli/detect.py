"""`trtface detect`."""

import logging
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass

from trtface.cli.common import load_calibrated, make_detector, model_inputs
from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.media.frame import Frame, Origin
from trtface.media.inputs.live import ReconnectPolicy
from trtface.media.inputs.source import Source
from trtface.media.job import Job
from trtface.media.outputs.tables import json_line
from trtface.progress import progress

log = logging.getLogger("trtface")

_MOST_VIDEOS_MEASURED = 100


def run(args: Namespace) -> int:
    if args.output and args.output.suffix.lower() == ".csv" and not args.csv:
        args.csv, args.output = args.output, None
    if args.blur and not (args.output or args.preview):
        args.usage_error("--blur changes no input, so it needs -o or --preview")
    outputs = {name: getattr(args, name) for name in ("blur", "csv", "crops", "preview")}
    policy = ReconnectPolicy(args.timeout, args.reconnects)
    job = Job(args.sources, args.output, **outputs, policy=policy, protected=model_inputs(args))
    tallies: dict[Origin, _Tally] = {}

    loaded = load_calibrated(args)
    with (
        make_detector(args, loaded, threshold=job.threshold(args.threshold, loaded.spec)) as detector,
        progress(None, "detecting", "frames", total=_length(job.sources), delay=1, leave=False) as bar,
    ):

        def say(line: str) -> None:
            if sys.stdout.isatty():
                bar.clear()
            print(line.encode(errors="replace").decode(), flush=True)

        def on_frame(frame: Frame, faces: Detections) -> None:
            bar.update()
            if args.json:
                say(json_line(frame, faces))
            elif frame.origin.still:
                say(f"{frame.source}: {_count(len(faces), 'face')}{'' if faces.complete else ', so far'}")
            if not frame.origin.still:
                tallies.setdefault(frame.origin, _Tally()).add(frame, faces)

        summary = job.run(detector, on_frame)

    for source, tally in tallies.items():
        (log.info if args.json else say)(f"{source.name}: {tally}")
    written = [args.output] if len(summary.written) > 1 else summary.written
    for path in filter(None, (*written, args.csv, args.crops if args.crops and args.crops.exists() else None)):
        log.info(f"Wrote {path}")
    return int(bool(summary.errors))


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
        return f"{text}; {self.dropped} dropped; capture to boxes {mean:.1f} ms on average, {longest:.1f} at most"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _length(sources: list[Source]) -> int | None:
    if sum(not source.still for source in sources) <= _MOST_VIDEOS_MEASURED:
        with suppress(TrtfaceError):  # reported in its turn
            lengths = [source.length() for source in sources]
            return sum(filter(None, lengths)) if all(lengths) else None
    return None
