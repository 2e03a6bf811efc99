"""The labels made so far, a line for each picture, from which a stopped run goes on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from trtface.errors import TrtfaceError

Entry = dict[str, Any]


class Journal:
    def __init__(self, file: TextIO, entries: dict[str, Entry]) -> None:
        self._file, self.entries = file, entries

    def add(self, name: str, entry: Entry) -> None:
        self.entries[name] = entry
        # The line break comes first, so that a line cut short by a power loss spoils no other.
        print(f"\n{json.dumps([name, entry])}", end="", file=self._file, flush=True)


def journal_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.partial")


@contextmanager
def open_journal(output: Path, settings: dict[str, Any]) -> Iterator[Journal]:
    """The journal of this output. It is removed when the block ends well."""
    path, header, entries = journal_path(output), json.dumps(settings), {}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+", encoding="utf-8", errors="replace") as file:
        file.seek(0)
        first = file.readline().rstrip("\n")
        if first and first != header:
            raise TrtfaceError(
                f"{path} holds a stopped run with another model or other settings.",
                "Run that command again to finish it, or delete the file to start afresh.",
            )
        for line in file:
            with suppress(ValueError):
                name, entries[name] = json.loads(line)
        file.write("" if first else header)
        yield Journal(file, entries)
    path.unlink()
