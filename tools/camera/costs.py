"""What following faces adds to a frame, and what a zone saves. All is CPU time, on one thread."""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from trtface import Detections, Detector
from trtface.geometry.zones import Zones
from trtface.media.events import Subscription, Visits
from trtface.media.follower import Follower
from trtface.media.frame import Frame, Origin
from trtface.media.inputs.video import VideoFile
from trtface.pixels import Pixels

_FRAMES = 100
_POINTS = np.array([(11, 14), (29, 14), (20, 23), (13, 31), (27, 31)])  # of a face of 40 pixels


def following(detector: Detector, clip: Path) -> str:
    """Each frame is searched as a photo, and then as a video's, with a zone that leaves nothing out."""
    follower, plain, searching, added, faces = None, [], [], [], 0
    for frame in islice(VideoFile(clip).frames(), _FRAMES):
        if follower is None:
            detector.expect(*frame.pixels.size)
            follower = _follower(detector.threshold, frame)
        frame.wall_time = time.time()
        detector.detect_frames([frame.pixels])  # decoding has emptied the caches, which must count against neither
        plain.append(_timed(detector.detect_frames, [frame.pixels])[0])
        milliseconds, (found,) = _timed(detector.detect_frames, [frame.pixels], [None])
        searching.append(milliseconds)
        milliseconds, found = _timed(follower, frame, found)
        added.append(milliseconds)
        faces += len(found)
    (width, height), search = frame.pixels.size, np.median(plain)
    return (
        f"{clip.name}, {width}x{height}, {faces / len(plain):.1f} faces a frame: the search takes {search:.1f} ms, "
        f"weak boxes add {np.median(np.subtract(searching, plain)):.2f} ms, "
        f"and tracks, a zone and best shots add {np.mean(added):.2f} ms, or {np.mean(added) / search:.1%}"
    )


def crowds() -> Iterator[str]:
    """Made-up faces of 40 pixels stand 50 apart, and all walk the same way."""
    rng = np.random.default_rng(0)
    pixels = Pixels.of(rng.integers(0, 256, (1080, 1920, 3), np.uint8))
    for count in (50, 125, 250, 500):
        places = 20 + 50 * np.indices((25, 20)).reshape(2, -1).T[:count]
        follower, costs = _follower(0, Frame(pixels, Origin())), []
        for index in range(_FRAMES):
            corners = rng.normal(places + np.array([2 * index, 0]), 1)
            scores = np.sort(rng.uniform(0.5, 0.9, count))[::-1]
            found = Detections(np.hstack([corners, corners + 40]), scores, landmarks=corners[:, None] + _POINTS)
            costs.append(_timed(follower, Frame(pixels, Origin(), index, index / 30, wall_time=0), found)[0])
        yield f"{count} faces: {np.mean(costs):.1f} ms a frame, {1e3 * np.mean(costs) / count:.0f} microseconds a face"


def zone_savings(model: str, clip: Path) -> Iterator[str]:
    frame = next(VideoFile(clip).frames())
    (width, height), medians = frame.pixels.size, {}
    for name, share in (("no zone", None), ("half its width and height", 2), ("a quarter of them", 4)):
        far = np.array([width, height]) / (share or 1)
        near = (np.array([width, height]) - far) / 2
        with Detector(model, backend="cpu", threads=1, zones=share and [[near, near + far]]) as detector:
            detector.expect(width, height)
            medians[name] = np.median([_timed(detector.detect_frames, [frame.pixels])[0] for _ in range(30)])
        yield f"{width}x{height}, {name}: {medians[name]:.1f} ms, {medians[name] / medians['no zone']:.0%}"


def _follower(threshold: float, first: Frame) -> Follower:
    visits = Visits(first.origin, Subscription(lambda event: None))
    return Follower(threshold, Zones([[(0, 0), first.pixels.size]]), visits, hiding=False)


def _timed(call: Callable, *arguments: object) -> tuple:
    began = time.process_time()
    result = call(*arguments)
    return 1e3 * (time.process_time() - began), result
