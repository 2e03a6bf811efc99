"""The search beside the dense pass on real video, frame by frame. Decoding is left out of the times."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from tools.active.races import best_overlaps, ours
from trtface import Detections, Detector
from trtface.geometry.boxes import iou
from trtface.media.sampling import pictures

_MOST_FRAMES = 400
_ROUNDS = 3  # the one with the median saving counts, since a machine's speed wanders
_BAND = 0.15  # a face is clear this far above the threshold, and a box is wrong if it is not even this far below
_SAME_FACE, _STILL = 0.3, 0.85  # IoU
_STILL_FRAMES = 5  # before and after


def fixed_camera(clips: Sequence[Path], model: str) -> Iterator[str]:
    dense, active = ours(model, backend="cpu"), ours(model, backend="active")
    lenient, savings = ours(model, backend="cpu", threshold=dense.threshold - _BAND), []
    for clip in clips:
        frames = [each.image for each in islice(pictures([clip]), _MOST_FRAMES)]
        rounds = [(_streamed(dense, frames), _streamed(active, frames)) for _ in range(_ROUNDS)]
        (truth, slow), (found, fast) = sorted(rounds, key=lambda pair: pair[0][1] / pair[1][1])[_ROUNDS // 2]
        clear = best_overlaps([faces[faces.scores >= dense.threshold + _BAND] for faces in truth], found) >= _SAME_FACE
        wrong = best_overlaps(found, lenient(frames)) < _SAME_FACE
        savings.append(slow / fast)
        yield (
            f"{clip.name}, {frames[0].shape[1]}x{frames[0].shape[0]}: dense {slow:.2f} ms, active {fast:.2f} ms "
            f"({savings[-1]:.1f} times less); {_share(clear)} clear faces; {_share(wrong)} boxes wrong; "
            f"a still face's box shakes {_shaking(truth, found)} as much"
        )
    yield f"as a geometric mean, {np.exp(np.log(savings).mean()):.1f} times less"


def _streamed(detector: Detector, frames: list[np.ndarray]) -> tuple[list[Detections], float]:
    """The faces, and the CPU's milliseconds a frame, tracking included."""
    detector.expect(frames[0].shape[1], frames[0].shape[0])
    began = time.process_time()
    found = [faces for _, faces in detector.stream(iter(frames))]
    return found, 1e3 * (time.process_time() - began) / len(frames)


def _shaking(truth: list[Detections], found: list[Detections]) -> str:
    """The search's mean step from frame to frame over the dense pass's, for faces that stay in place."""
    steps = []
    for now in range(_STILL_FRAMES, len(truth) - _STILL_FRAMES):
        faces = truth[now]
        around = (truth[now - _STILL_FRAMES], truth[now + _STILL_FRAMES], truth[now - 1], found[now], found[now - 1])
        if all(map(len, around)):
            overlaps = [iou(faces.boxes, each.boxes) for each in around]
            least = np.array([_STILL, _STILL, _SAME_FACE, _SAME_FACE, _SAME_FACE])[:, None]
            still = (np.array([each.max(axis=1) for each in overlaps]) >= least).all(axis=0)
            *_, earlier, ours_now, ours_earlier = (
                each.boxes[overlap.argmax(axis=1)] for each, overlap in zip(around, overlaps, strict=True)
            )
            steps += abs(np.stack([faces.boxes - earlier, ours_now - ours_earlier], 2)).mean(axis=1)[still].tolist()
    dense, active = np.sum(steps, axis=0) if steps else (0, 0)
    return f"{active / dense:.1f} times" if dense else "(none is still)"


def _share(flags: np.ndarray) -> str:
    return f"{flags.mean():.1%} of {len(flags)}" if len(flags) else "no"
