"""How often a person's id changes in real clips, at each clip's own frame rate and at about five frames a second."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from trtface import Detections, Detector
from trtface.geometry.boxes import centres
from trtface.media.inputs.video import VideoFile
from trtface.media.tracking import Tracker

Person = dict[int, np.ndarray]  # x, y and side, by frame

_SLOW_RATE = 5


def labelled_people() -> dict[str, list[Person]]:
    people = defaultdict(list)
    for line in Path(__file__).with_name("people.txt").read_text().splitlines()[1:]:
        clip, *sightings = line.split()
        rows = np.array([each.split(",") for each in sightings], int)
        people[clip].append({row[0]: row[1:] for row in rows})
    return people


def switches(detector: Detector, clip: Path, people: list[Person]) -> Iterator[str]:
    state, frames = detector.start_video(), VideoFile(clip).frames()
    found = [(frame.index, frame.time, detector.detect_frames([frame.pixels], [state])[0]) for frame in frames]
    rate = found[-1][0] / found[-1][1]
    for step in (1, round(rate / _SLOW_RATE)):
        tracker = Tracker(detector.threshold)
        tracked = {index: tracker(faces, time) for index, time, faces in found[::step]}
        yield f"{clip.name} at {rate / step:.0f} frames a second: {_described(people, tracked)}"


def _described(people: list[Person], tracked: dict[int, Detections]) -> str:
    histories = [ids for person in people if (ids := list(_ids_of(person, tracked)))]
    changes = sum(before != after for ids in histories for before, after in pairwise(ids))
    owners = np.bincount([each for ids in histories for each in set(ids)])
    return (
        f"{len(histories)} of {len(people)} people found, with {np.count_nonzero(owners)} ids; "
        f"{changes} switches in {sum(map(len, histories))} sightings; {np.sum(owners > 1)} ids on more than one person"
    )


def _ids_of(person: Person, tracked: dict[int, Detections]) -> Iterable[int]:
    for index, (x, y, side) in person.items():
        distances = np.linalg.norm(centres((faces := tracked[index]).boxes) - (x, y), axis=1)
        if distances.min(initial=np.inf) < side / 4:
            yield int(faces.ids[distances.argmin()])
