"""Sources in, frames with their faces out: decoding overlaps detection, and faces keep their ids."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol

from trtface.backends.base import VideoState
from trtface.concurrency import cores, ordered_map, prefetched
from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.geometry.zones import Zones
from trtface.images import out_of_memory
from trtface.media.events import Subscription, Visits
from trtface.media.follower import Follower
from trtface.media.frame import Frame, Origin
from trtface.media.hiding.tiles import LimitedDetector, TiledDetector
from trtface.media.hiding.turns import TurnSearch
from trtface.media.inputs.live import LiveSource, ReconnectPolicy
from trtface.media.inputs.naming import as_names, sources_by_name
from trtface.media.inputs.source import Source
from trtface.pixels import Pixels

FrameStream = Generator[tuple[Frame, Detections], None, None]
OnError = Callable[[TrtfaceError], None]

_FRAMES_AHEAD = 3
_MOST_DECODERS = 4
_POLL_SECONDS, _LONE_POLL_SECONDS = 0.004, 0.2


class FrameDetector(LimitedDetector, Protocol):
    """What a stream needs of the Detector."""

    threshold: float
    has_landmarks: bool
    zones: Zones | None

    @property
    def lanes(self) -> int: ...

    def expect(self, width: int, height: int) -> None: ...

    def start_video(self) -> VideoState | None: ...

    def detect_frames(self, frames: Sequence[Pixels], videos: Sequence[VideoState | None] = ()) -> list[Detections]: ...


@dataclass(frozen=True)
class _Video:
    """All that is remembered of one video."""

    state: VideoState | None
    follower: Follower
    turns: TurnSearch | None


def stream(
    detector: FrameDetector,
    given: Any,
    policy: ReconnectPolicy,
    on_error: OnError | None,
    subscription: Subscription | None = None,
) -> FrameStream:
    """Several videos or cameras run together. Photos and folders go in turn."""
    names = as_names(given)
    sources = [source for _, found in sources_by_name(names, policy) for source in found]
    if len(sources) == len(names) and not any(source.still for source in sources):
        return detect_group(detector, sources, on_error, subscription=subscription)

    def in_turn() -> FrameStream:
        for group in groups(sources):
            yield from detect_group(detector, group, on_error, subscription=subscription)

    return in_turn()


def groups(sources: Sequence[Source]) -> Iterator[list[Source]]:
    """In the order of work: each run of photos, each video alone, and last the live sources, which never end."""
    for still, group in groupby((source for source in sources if not source.live), lambda source: source.still):
        run = list(group)
        yield from [run] if still else ([source] for source in run)
    if live := [source for source in sources if source.live]:
        yield live


def detect_group(
    detector: FrameDetector,
    group: Sequence[Source],
    on_error: OnError | None,
    tiled: TiledDetector | None = None,
    zones: Zones | None = None,
    subscription: Subscription | None = None,
) -> FrameStream:
    """With `tiled`, it makes the thorough search that hiding needs, and sets each frame's `to_hide`.

    That search must look everywhere, so its zones are given here and not to the detector.
    """
    if tiled and detector.zones:
        raise TrtfaceError("A Detector with zones does not look outside them, so it cannot be used to hide faces.")
    zones = zones if tiled else detector.zones
    if group and group[0].still:
        return _photos(detector, group, on_error, tiled, zones)
    return _videos(detector, group, on_error, tiled, zones, subscription)


def _videos(
    detector: FrameDetector,
    sources: Sequence[Source],
    on_error: OnError | None,
    tiled: TiledDetector | None,
    zones: Zones | None,
    subscription: Subscription | None,
) -> FrameStream:
    """A frame of each source at a time, as one batch."""

    def start(source: Source) -> _Video:
        # Hiding takes doubtful boxes too, but nobody should be told of them.
        visits = Visits(source, subscription, detector.contract.threshold if tiled else 0) if subscription else None
        follower = Follower(0 if tiled else detector.threshold, zones, visits, hiding=bool(tiled))
        return _Video(detector.start_video(), follower, TurnSearch(tiled, source) if tiled else None)

    videos: dict[Origin, _Video] = {source: start(source) for source in sources}
    waits = not any(source.live or source.borrowed for source in sources)

    def announce(frames: list[Frame]) -> list[Frame]:
        for frame in frames:
            if frame.index == frame.dropped:  # its source's first
                if zones:
                    zones.check(frame.pixels.size, frame.source)
                detector.expect(*frame.pixels.size)
        return frames

    def detect(frames: list[Frame]) -> list[tuple[Frame, Detections]]:
        if not frames:
            return []
        if tiled:
            return [(frame, tiled(frame.image)) for frame in frames]
        found = detector.detect_frames(
            [frame.pixels for frame in frames], [videos[frame.origin].state for frame in frames]
        )
        return list(zip(frames, found, strict=True))

    def followed(pairs: Iterable[tuple[Frame, Detections]]) -> FrameStream:
        for frame, faces in pairs:
            if frame.captured is not None:
                frame.delay = time.monotonic() - frame.captured
            frame.wall_time = time.time() - (frame.delay or 0)
            yield frame, videos[frame.origin].follower(frame, faces)

    with ExitStack() as stack:
        for video in videos.values():
            stack.callback(video.follower.close)
        rounds = map(announce, stack.enter_context(closing(_rounds(sources, on_error))))
        results: Iterator[list[tuple[Frame, Detections]]] = map(detect, rounds)
        if waits:  # a live frame would only grow stale in a queue
            results = stack.enter_context(closing(ordered_map(detect, rounds, detector.lanes)))
        for found in results:
            for silent in videos.keys() - {frame.origin for frame, _ in found}:
                videos[silent].follower.wait()
            for frame, faces in found:
                turns = videos[frame.origin].turns
                yield from followed(turns.add(frame, faces) if turns else [(frame, faces)])
        for video in videos.values():
            yield from followed(video.turns.finish() if video.turns else [])


def _rounds(sources: Sequence[Source], on_error: OnError | None) -> Generator[list[Frame], None, None]:
    """A round is empty if no live source has a new frame."""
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
            yield frames


def _reader(source: Source, shared: bool) -> Generator[Frame | None, None, None]:
    if isinstance(source, LiveSource):  # one that stalls must not hold up the others
        return source.polled(_POLL_SECONDS if shared else _LONE_POLL_SECONDS)
    return source.frames() if source.live or source.borrowed else prefetched(source.frames(), _FRAMES_AHEAD)


def _photos(
    detector: FrameDetector,
    photos: Sequence[Source],
    on_error: OnError | None,
    tiled: TiledDetector | None,
    zones: Zones | None,
) -> FrameStream:
    def work(photo: Source) -> tuple[Frame, Detections] | TrtfaceError:
        try:
            frame = next(photo.frames())
            if zones:
                zones.check(frame.pixels.size, frame.source)
        except TrtfaceError as error:
            return error
        try:
            if tiled:
                _, frame.to_hide = next(TurnSearch(tiled, photo).add(frame, tiled(frame.image)))
                return frame, zones.keep(frame.to_hide) if zones else frame.to_hide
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
