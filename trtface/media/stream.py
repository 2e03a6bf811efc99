"""Sources in, frames with their faces out: decoding overlaps detection, and faces keep their ids."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import groupby
from typing import TYPE_CHECKING, Any

from trtface.concurrency import cores, ordered_map, prefetched
from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.media.frame import Frame
from trtface.media.inputs.live import LiveSource, Patience
from trtface.media.inputs.naming import as_names, sources_named
from trtface.media.inputs.source import Source
from trtface.media.tracking import Tracker

if TYPE_CHECKING:
    from trtface.detector import Detector

Results = Generator[tuple[Frame, Detections], None, None]
OnError = Callable[[TrtfaceError], None]

_FRAMES_AHEAD = 3
_MOST_DECODERS = 4
_POLL_SECONDS = 0.004


def stream(detector: "Detector", given: Any, patience: Patience, on_error: OnError | None) -> Results:
    """Several videos or cameras run together. Photos and folders go in turn."""
    names = as_names(given)
    sources = [source for name in names for source in sources_named(name, patience)]
    if len(sources) == len(names) and not any(source.still for source in sources):
        return together(detector, sources, on_error)
    return in_turn(detector, sources, on_error)


def in_turn(detector: "Detector", sources: Sequence[Source], on_error: OnError | None) -> Results:
    """One after another, and then those that are live together, since they never end."""
    for still, group in groupby((source for source in sources if not source.live), lambda source: source.still):
        if still:
            yield from _photos(detector, list(group), on_error)
        else:
            for source in group:
                yield from together(detector, [source], on_error)
    yield from together(detector, [source for source in sources if source.live], on_error)


def together(detector: "Detector", sources: Sequence[Source], on_error: OnError | None) -> Results:
    """A frame of each source at a time, as one batch."""
    trackers = {source: Tracker() for source in sources}
    find = detector.follower()
    waits = not any(source.live or source.borrowed for source in sources)

    def detect(frames: list[Frame]) -> list[tuple[Frame, Detections]]:
        for frame in frames:
            if frame.index == frame.dropped:  # its source's first
                detector.expect(*frame.pixels.size)
        found = find([frame.pixels for frame in frames], [frame.origin for frame in frames])
        return list(zip(frames, found, strict=True))

    with ExitStack() as stack:
        rounds = stack.enter_context(closing(_rounds(sources, on_error)))
        results: Iterator[list[tuple[Frame, Detections]]] = map(detect, rounds)
        if waits:  # a live frame would only grow stale in a queue
            results = stack.enter_context(closing(ordered_map(detect, rounds, detector.lanes)))
        for pairs in results:
            for frame, faces in pairs:
                if frame.captured is not None:
                    frame.delay = time.monotonic() - frame.captured
                ids = trackers[frame.origin](faces.boxes, frame.index)
                yield frame, Detections(faces.boxes, faces.scores, ids, faces.complete)


def _rounds(sources: Sequence[Source], on_error: OnError | None) -> Generator[list[Frame], None, None]:
    with ExitStack() as stack:
        readers = [stack.enter_context(closing(_reader(source, len(sources) > 1))) for source in sources]
        while readers:
            frames: list[Frame] = []
            for reader in list(readers):
                try:
                    frames += filter(None, [next(reader)])
                except StopIteration:
                    readers.remove(reader)
                except TrtfaceError as error:
                    readers.remove(reader)
                    _report(error, on_error)
            if frames:
                yield frames


def _reader(source: Source, shared: bool) -> Generator[Frame | None, None, None]:
    if isinstance(source, LiveSource) and shared:  # one that stalls must not hold up the others
        return source.polled(_POLL_SECONDS)
    return source.frames() if source.live or source.borrowed else prefetched(source.frames(), _FRAMES_AHEAD)


def _photos(detector: "Detector", photos: Sequence[Source], on_error: OnError | None) -> Results:
    def work(photo: Source) -> tuple[Frame, Detections] | TrtfaceError:
        try:
            frame = next(photo.frames())
        except TrtfaceError as error:
            return error
        return frame, detector(frame.image)

    with closing(ordered_map(work, photos, max(2, min(cores(), _MOST_DECODERS)))) as results:
        for result in results:
            if isinstance(result, TrtfaceError):
                _report(result, on_error)
            else:
                yield result


def _report(error: TrtfaceError, on_error: OnError | None) -> None:
    if on_error is None:
        raise error
    on_error(error)
