"""Sources in, frames with their faces out: decoding overlaps detection, and faces keep their ids."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, Protocol

from trtface.backends.base import VideoState
from trtface.concurrency import cores, ordered_map, prefetched
from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.images import out_of_memory
from trtface.media.frame import Frame, Origin
from trtface.media.hiding.tiles import LimitedDetector, TiledDetector
from trtface.media.hiding.turns import TurnSearch
from trtface.media.inputs.live import LiveSource, ReconnectPolicy
from trtface.media.inputs.naming import as_names, sources_by_name
from trtface.media.inputs.source import Source
from trtface.media.tracking import Tracker
from trtface.pixels import Pixels

FrameStream = Generator[tuple[Frame, Detections], None, None]
OnError = Callable[[TrtfaceError], None]

_FRAMES_AHEAD = 3
_MOST_DECODERS = 4
_POLL_SECONDS = 0.004


class FrameDetector(LimitedDetector, Protocol):
    """What a stream needs of the Detector."""

    @property
    def lanes(self) -> int: ...

    def expect(self, width: int, height: int) -> None: ...

    def start_video(self) -> VideoState | None: ...

    def detect_frames(self, frames: Sequence[Pixels], videos: Sequence[VideoState | None] = ()) -> list[Detections]: ...


@dataclass(frozen=True)
class _Video:
    """All that is remembered of one video."""

    state: VideoState | None
    tracker: Tracker
    turns: TurnSearch | None


def stream(detector: FrameDetector, given: Any, policy: ReconnectPolicy, on_error: OnError | None) -> FrameStream:
    """Several videos or cameras run together. Photos and folders go in turn."""
    names = as_names(given)
    sources = [source for _, found in sources_by_name(names, policy) for source in found]
    if len(sources) == len(names) and not any(source.still for source in sources):
        return detect_group(detector, sources, on_error)
    return (pair for group in groups(sources) for pair in detect_group(detector, group, on_error))


def groups(sources: Sequence[Source]) -> Iterator[list[Source]]:
    """In the order of work: each run of photos, each video alone, and last the live sources, which never end."""
    for still, group in groupby((source for source in sources if not source.live), lambda source: source.still):
        run = list(group)
        yield from [run] if still else ([source] for source in run)
    if live := [source for source in sources if source.live]:
        yield live


def detect_group(
    detector: FrameDetector, group: Sequence[Source], on_error: OnError | None, tiled: TiledDetector | None = None
) -> FrameStream:
    """With `tiled`, it makes the thorough search that hiding needs."""
    return (_photos if group and group[0].still else _videos)(detector, group, on_error, tiled)


def _videos(
    detector: FrameDetector, sources: Sequence[Source], on_error: OnError | None, tiled: TiledDetector | None
) -> FrameStream:
    """A frame of each source at a time, as one batch."""
    videos: dict[Origin, _Video] = {
        source: _Video(detector.start_video(), Tracker(), TurnSearch(tiled, source) if tiled else None)
        for source in sources
    }
    waits = not any(source.live or source.borrowed for source in sources)

    def announce(frames: list[Frame]) -> list[Frame]:
        for frame in frames:
            if frame.index == frame.dropped:  # its source's first
                detector.expect(*frame.pixels.size)
        return frames

    def detect(frames: list[Frame]) -> list[tuple[Frame, Detections]]:
        if tiled:
            return [(frame, tiled(frame.image)) for frame in frames]
        found = detector.detect_frames(
            [frame.pixels for frame in frames], [videos[frame.origin].state for frame in frames]
        )
        return list(zip(frames, found, strict=True))

    def tracked(pairs: Iterable[tuple[Frame, Detections]]) -> FrameStream:
        for frame, faces in pairs:
            if frame.captured is not None:
                frame.delay = time.monotonic() - frame.captured
            yield frame, videos[frame.origin].tracker(faces, frame.index)

    with ExitStack() as stack:
        rounds = map(announce, stack.enter_context(closing(_rounds(sources, on_error))))
        results: Iterator[list[tuple[Frame, Detections]]] = map(detect, rounds)
        if waits:  # a live frame would only grow stale in a queue
            results = stack.enter_context(closing(ordered_map(detect, rounds, detector.lanes)))
        for frame, faces in chain.from_iterable(results):
            turns = videos[frame.origin].turns
            yield from tracked(turns.add(frame, faces) if turns else [(frame, faces)])
    for video in videos.values():
        yield from tracked(video.turns.finish() if video.turns else [])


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


def _photos(
    detector: FrameDetector, photos: Sequence[Source], on_error: OnError | None, tiled: TiledDetector | None
) -> FrameStream:
    def work(photo: Source) -> tuple[Frame, Detections] | TrtfaceError:
        try:
            frame = next(photo.frames())
        except TrtfaceError as error:
            return error
        try:
            if tiled:
                return next(TurnSearch(tiled, photo).add(frame, tiled(frame.image)))
            return frame, detector.detect_frames([frame.pixels])[0]
        except MemoryError:
            return out_of_memory(photo.name)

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
