"""Fixed-camera video, composed from a seed: people come and go, the light drifts, and the sensor is noisy."""

import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tools.active.data import Labelled
from tools.active.races import ours, share_found
from trtface import Detections, Detector, files, images
from trtface.geometry.boxes import iou
from trtface.geometry.passes import Size, resize, scale_size, size_of


def composed(scene: np.ndarray, people: list[Labelled], size: Size, count: int, seed: int) -> Iterator[np.ndarray]:
    """A visit starts about every 150 frames. Each walks in from a side or appears, lingers, and leaves."""
    rng, scene, visits = np.random.default_rng(seed), cv2.resize(scene, size, interpolation=cv2.INTER_AREA), []
    for start in range(20, count - 60, 150):
        sprite, alpha = _person(people[rng.integers(len(people))], size[1] * np.exp(rng.uniform(-2.8, -1.2)))
        width, stop = sprite.shape[1], rng.uniform(0.1, 0.8) * size[0]
        path = [rng.choice([-width, size[0], stop]), stop, stop + rng.normal(0, 8), rng.choice([-width, size[0]])]
        times = start + rng.integers(40) + np.cumsum([0, *rng.integers((30, 10, 30), (60, 60, 60))])
        visits.append((sprite, alpha, times, path, rng.uniform(0.1, 0.5) * size[1]))
    noise = rng.normal(0, 4, (size[1] + 64, size[0] + 64, 3)).astype(np.float32)
    for index in range(count):
        frame = scene.astype(np.float32)
        for sprite, alpha, times, path, top in visits:
            if times[0] <= index <= times[-1]:
                _lay(
                    frame,
                    sprite,
                    alpha,
                    round(np.interp(index, times, path)),
                    round(top + len(sprite) / 80 * np.sin(index / 4)),
                )
        y, x = rng.integers(64, size=2)
        yield cv2.add(
            frame * np.float32(1 + 0.15 * np.sin(index / 90)), noise[y : y + size[1], x : x + size[0]], dtype=cv2.CV_8U
        )


def fixed_camera(data: Path, people: list[Labelled], frames: int = 600) -> Iterator[str]:
    dense, active = ours(backend="cpu"), ours(backend="active")
    scenes = files.find(data / "no_faces", images.SUFFIXES)
    for size, seeds in (((640, 480), range(4)), ((1280, 720), range(4, 6))):
        clips = (list(composed(images.read_image(scenes[11 * seed]), people, size, frames, seed)) for seed in seeds)
        yield "composed, {}x{}: {}".format(*size, _race(dense, active, clips))
    clips = ([frame.image for frame, _ in dense.stream(path)] for path in sorted((data / "video").glob("*.mkv")))
    yield f"real, one person always in view: {_race(dense, active, clips, starts_empty=False)}"


def _race(dense: Detector, active: Detector, clips: Iterator[list[np.ndarray]], starts_empty: bool = True) -> str:
    found: tuple[list[Detections], list[Detections]] = ([], [])
    seconds, delays, people, low_threshold = np.zeros(2), [], [], ours(backend="cpu", threshold=0.2)
    for clip in clips:
        for index, detector in enumerate((dense, active)):
            began = time.process_time()
            found[index].extend(faces for _, faces in detector.stream(iter(clip)))
            seconds[index] += time.process_time() - began
        # A composed clip starts empty, so whatever is seen there is a false alarm on its scenery.
        scenery = low_threshold(clip[0]).boxes if starts_empty else np.zeros((0, 4))
        people += [faces[~(iou(faces.boxes, scenery) >= 0.3).any(axis=1)] for faces in found[0][-len(clip) :]]
        delays += _delays(people[-len(clip) :], found[1][-len(clip) :])
    slow, fast = 1e3 * seconds / len(found[0])
    return (
        f"dense {slow:.2f} ms, active {fast:.2f} ms of CPU a frame ({slow / fast:.1f} times less); "
        f"{share_found(people, found[1], 0.5):.1%} of its faces, "
        f"or {share_found(*found, 0.5):.1%} with its false alarms; "
        f"{sum(delay < 5 for delay in delays)} of {len(delays)} new faces "
        f"within 5 frames, the slowest in {max(delays) + 1}"
    )


def _delays(truth: list[Detections], found: list[Detections]) -> list[int]:
    """For each face that the dense pass sees in ten frames or more, those that it saw before the search did."""
    seen: dict[int, list[bool]] = {}
    for expected, faces in zip(truth, found, strict=True):
        for face, hit in zip(expected.ids.tolist(), (iou(expected.boxes, faces.boxes) >= 0.3).any(axis=1), strict=True):
            seen.setdefault(face, []).append(bool(hit))
    return [[*hits, True].index(True) for hits in seen.values() if len(hits) >= 10]


def _person(photo: Labelled, head: float) -> tuple[np.ndarray, np.ndarray]:
    """A head over a plain body."""
    x1, y1, x2, y2 = photo.boxes[0].astype(int).clip(0)
    face = photo.image[y1:y2, x1:x2]
    face = resize(face, scale_size(size_of(face), head / len(face)))
    height, width = face.shape[:2]
    sprite, alpha = (
        np.full((3 * height, 2 * width, 3), face[-1].mean(axis=0) / 2, np.float32),
        np.zeros((3 * height, 2 * width), np.float32),
    )
    sprite[:height, width // 2 : width // 2 + width] = face
    cv2.ellipse(alpha, (width, height // 2), (width // 2, height // 2), 0, 0, 360, 1, cv2.FILLED)
    cv2.ellipse(alpha, (width, 2 * height), (width - 1, height + 2), 0, 0, 360, 1, cv2.FILLED)
    return sprite, cv2.blur(alpha, (3, 3))[..., None]


def _lay(frame: np.ndarray, sprite: np.ndarray, alpha: np.ndarray, x: int, y: int) -> None:
    under = frame[y : y + len(sprite), max(x, 0) : max(x + sprite.shape[1], 0)]
    shown = slice(len(under)), slice(max(-x, 0), max(-x, 0) + under.shape[1])
    under += alpha[shown] * (sprite[shown] - under)
