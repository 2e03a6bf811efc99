"""Faces and events as JSON lines, and faces as CSV."""

import csv
import io
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from trtface import files
from trtface.contract import LANDMARKS
from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.media.events import Event
from trtface.media.frame import Frame

_COLUMNS = ("source", "frame", "time", "id", "x1", "y1", "x2", "y2", "score")
_POINT_COLUMNS = [f"landmark{number}_{axis}" for number in range(1, LANDMARKS + 1) for axis in "xy"]
_HEADER = ",".join([*_COLUMNS, *_POINT_COLUMNS]).encode() + b"\r\n"
_LIVE_HEADER = _HEADER.replace(b"\r", b",wall_time\r")
_SYNC_SECONDS = 1.0


def json_line(frame: Frame, faces: Detections) -> str:
    line: dict[str, Any] = {"source": frame.source, "frame": frame.index}
    if not frame.origin.still:
        line["time"] = round(frame.time, 6)
    if wall_time := _live_wall_time(frame):
        line["wall_time"] = wall_time
    line["width"], line["height"] = frame.pixels.size
    if frame.delay is not None:
        line |= {"dropped": frame.dropped, "delay_ms": round(1e3 * frame.delay, 1)}
    if not faces.complete:
        line["complete"] = False
    return json.dumps(line | {"faces": _listed(faces)})


def event_line(event: Event, **more: object) -> str:
    line: dict[str, Any] = {"event": event.kind, "source": event.source, "id": event.id}
    line |= {
        "wall_time": _iso_time(event.wall_time),
        "time": round(event.time, 6),
        "duration": round(event.duration, 3),
    }
    line |= {
        "sightings": event.sightings,
        "box": [round(side, 2) for side in event.box],
        "score": round(event.score, 4),
    }
    return json.dumps(line | {"best_shot": event.best_shot_path and str(event.best_shot_path)} | more)


class CsvTable:
    """A row for each face. A frame's rows are written together, and at once, so that `tail -f` can follow them."""

    def __init__(self, path: Path, file: io.FileIO, live: bool) -> None:
        self.path, self._file, self._live, self._synced_at = path, file, live, time.monotonic()
        self.lost_rows = False
        if file.tell() == 0:
            self._append(_LIVE_HEADER if live else _HEADER)
        elif os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":  # the power failed in the middle of a row
            self._append(b"\r\n")

    def add(self, frame: Frame, faces: Detections) -> None:
        # A spreadsheet would run a name that starts like a formula.
        name = f"'{frame.source}" if frame.source.lstrip().startswith(tuple("=+-@")) else frame.source
        seconds, rows = "" if frame.origin.still else round(frame.time, 6), []
        last = [_live_wall_time(frame)] if self._live else []
        for face in _listed(faces):
            points = [value for point in face.get("landmarks", [("", "")] * LANDMARKS) for value in point]
            rows.append([name, frame.index, seconds, face.get("id", ""), *face["box"], face["score"], *points, *last])
        self._append(_encoded(rows))

    def _append(self, rows: bytes) -> None:
        with files.write_errors(self.path):
            written = 0
            try:
                while written < len(rows):
                    written += self._file.write(rows[written:])
            except OSError:
                self.lost_rows = True
                self._file.truncate(self._file.seek(0, os.SEEK_END) - written)  # a full disk leaves no half row
                raise
            if self._live and time.monotonic() - self._synced_at >= _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced_at = time.monotonic()


@contextmanager
def csv_table(path: Path, live: bool) -> Iterator[CsvTable]:
    """A live run adds to the file that is there. Any other run replaces it, once it has ended well."""
    with ExitStack() as stack:
        with files.write_errors(path):
            path = _appendable(path) if live else path
            written = path if live else stack.enter_context(files.drafted(path))
            file = stack.enter_context(io.FileIO(written, "a+"))
        yield (table := CsvTable(path, file, live))
        if table.lost_rows and not live:
            raise TrtfaceError(f"{path} was not written, because it would lack rows.", "Check the disk.")


def _appendable(path: Path) -> Path:
    """The table itself, unless it has other columns than ours."""
    files.refuse_special(path)
    if path.exists() and not _LIVE_HEADER.startswith(files.read_bytes(path, len(_LIVE_HEADER))):
        return files.create_numbered(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _live_wall_time(frame: Frame) -> str:
    return _iso_time(frame.wall_time) if frame.origin.live and frame.wall_time else ""


def _iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds")


def _encoded(rows: Iterable[Iterable[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")


def _listed(faces: Detections) -> list[dict[str, Any]]:
    fields = {"box": faces.boxes.astype(float).round(2), "score": faces.scores.astype(float).round(4)}
    if faces.ids is not None:
        fields["id"] = faces.ids
    if faces.landmarks is not None:
        fields["landmarks"] = faces.landmarks.astype(float).round(2)
    return [
        dict(zip(fields, row, strict=True)) for row in zip(*(each.tolist() for each in fields.values()), strict=True)
    ]
