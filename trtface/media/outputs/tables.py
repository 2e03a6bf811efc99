"""Faces as JSON lines and CSV."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trtface import files
from trtface.contract import LANDMARKS
from trtface.detections import Detections
from trtface.media.frame import Frame

_COLUMNS = ("source", "frame", "time", "id", "x1", "y1", "x2", "y2", "score")
_POINT_COLUMNS = [f"landmark{number}_{axis}" for number in range(1, LANDMARKS + 1) for axis in "xy"]


def json_line(frame: Frame, faces: Detections) -> str:
    line: dict[str, Any] = {"source": frame.source, "frame": frame.index}
    if not frame.origin.still:
        line["time"] = round(frame.time, 6)
    line["width"], line["height"] = frame.pixels.size
    if frame.delay is not None:
        line |= {"dropped": frame.dropped, "delay_ms": round(1e3 * frame.delay, 1)}
    if not faces.complete:
        line["complete"] = False
    return json.dumps(line | {"faces": _listed(faces)})


class CsvTable:
    """A row for each face."""

    def __init__(self, writer: Any) -> None:
        self._writer = writer
        writer.writerow([*_COLUMNS, *_POINT_COLUMNS])

    def add(self, frame: Frame, faces: Detections) -> None:
        # A spreadsheet would run a name that starts like a formula.
        name = f"'{frame.source}" if frame.source.lstrip().startswith(tuple("=+-@")) else frame.source
        time = "" if frame.origin.still else round(frame.time, 6)
        for face in _listed(faces):
            points = [value for point in face.get("landmarks", [("", "")] * LANDMARKS) for value in point]
            self._writer.writerow([name, frame.index, time, face.get("id", ""), *face["box"], face["score"], *points])


@contextmanager
def csv_table(path: Path) -> Iterator[CsvTable]:
    with files.writing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield CsvTable(csv.writer(file))


def _listed(faces: Detections) -> list[dict[str, Any]]:
    fields = {"box": faces.boxes.astype(float).round(2), "score": faces.scores.astype(float).round(4)}
    if faces.ids is not None:
        fields["id"] = faces.ids
    if faces.landmarks is not None:
        fields["landmarks"] = faces.landmarks.astype(float).round(2)
    return [
        dict(zip(fields, row, strict=True)) for row in zip(*(each.tolist() for each in fields.values()), strict=True)
    ]
