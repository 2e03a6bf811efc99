"""The search beside the dense pass on real video, frame by frame. Decoding is left out of the times."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from tools.active.races import best_overlaps, ours
from trtface import Detections, Detector
from trtface.media.sampling import pictures

_MOST_FRAMES = 400
_BAND = 0.15  # a face is clear this far above the threshold, and a box is wrong if it is not even this far below
_SAME_FACE = 0.3  # IoU


def fixed_camera(clips: Sequence[Path], model: str) -> Iterator[str]:
    dense, active = ours(model, backend="cpu"), ours(model, backend="active")
    lenient, savings = ours(model, backend="cpu", threshold=dense.threshold - _BAND), []
    for clip in clips:
        frames = [each.image for each in islice(pictures([clip]), _MOST_FRAMES)]
        (truth, slow), (found, fast) = _streamed(dense, frames), _streamed(active, frames)
        clear = best_overlaps([faces[faces.scores >= dense.threshold + _BAND] for faces in truth], found) >= _SAME_FACE
        wrong = best_overlaps(found, lenient(frames)) < _SAME_FACE
        savings.append(slow / fast)
        yield (
            f"{clip.name}, {frames[0].shape[1]}x{frames[0].shape[0]}: dense {slow:.2f} ms, active {fast:.2f} ms "
            f"({savings[-1]:.1f} times less); {_share(clear)} clear faces; {_share(wrong)} boxes wrong"
        )
    yield f"as a geometric mean, {np.exp(np.log(savings).mean()):.1f} times less"


def _streamed(detector: Detector, frames: list[np.ndarray]) -> tuple[list[Detections], float]:
    """The faces, and the CPU's milliseconds a frame, tracking included."""
    detector.expect(frames[0].shape[1], frames[0].shape[0])
    began = time.process_time()
    found = [faces for _, faces in detector.stream(iter(frames))]
    return found, 1e3 * (time.process_time() - began) / len(frames)


def _share(flags: np.ndarray) -> str:
    return f"{flags.mean():.1%} of {len(flags)}" if len(flags) else "no"
