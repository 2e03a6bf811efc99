"""Versioned JSON files. Reading checks every type, since people edit and truncate files."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from trtface import files
from trtface.errors import TrtfaceError

Record = TypeVar("Record")
Upgrade = Callable[[dict[str, Any]], None]  # turns an earlier version's fields into the current ones, in place


def dumps(record: Any, version: int, indent: int = 1) -> str:
    """An indent of 0 gives one line."""
    encoded = msgspec.json.encode({"format": version, **msgspec.to_builtins(record)})
    return msgspec.json.format(encoded, indent=indent).decode() + "\n"


def loads(
    kind: type[Record], text: str, version: int, path: Path, remedy: str, upgrade: Upgrade | None = None
) -> Record:
    try:
        fields = msgspec.json.decode(text, type=dict[str, Any])
        if "format" not in fields:
            raise ValueError("it has no format version")
        files.check_format(found := fields.pop("format"), version, path)
        if upgrade and found < version:
            upgrade(fields)
        if unknown := fields.keys() - {field.name for field in dataclasses.fields(cast(Any, kind))}:
            raise ValueError(f"it has the unknown field `{min(unknown)}`")
        return msgspec.convert(fields, kind)
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise TrtfaceError(f"{path} is damaged, or another kind of file: {error}.", remedy) from error
