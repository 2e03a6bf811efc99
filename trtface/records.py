"""Dataclasses to JSON and back. Reading checks every type, since people edit and truncate files."""

import dataclasses
import json
import math
import types
import typing
from pathlib import Path
from typing import Any, TypeVar

from trtface import files
from trtface.errors import TrtfaceError

Record = TypeVar("Record")


def dumps(record: Any, version: int, indent: int | None = 1) -> str:
    return json.dumps({"format": version, **dataclasses.asdict(record)}, indent=indent) + "\n"


def loads(kind: type[Record], text: str, version: int, path: Path, remedy: str) -> Record:
    try:
        fields = json.loads(text)
        if not isinstance(fields, dict) or "format" not in fields:
            raise ValueError("it has no format version")
        files.check_format(fields.pop("format"), version, path)
        return convert(kind, fields)
    except (ValueError, RecursionError) as error:
        raise TrtfaceError(f"{path} is damaged, or another kind of file: {error}. {remedy}") from error


def convert(kind: type[Record], value: Any) -> Record:
    """Raises ValueError, naming the field."""
    return typing.cast(Record, _convert(kind, value, "it"))


def _convert(kind: Any, value: Any, name: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):  # only `X | None` is used
        return None if value is None else _convert(arguments[0], value, name)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        fields = {field.name: field for field in dataclasses.fields(kind)}
        for key in sorted(value.keys() - fields.keys()):
            raise ValueError(f"`{key}` is none of {', '.join(fields)}")
        for key, field in fields.items():
            if key not in value and field.default is field.default_factory is dataclasses.MISSING:
                raise ValueError(f"`{key}` is missing")
        return kind(**{key: _convert(fields[key].type, item, f"`{key}`") for key, item in value.items()})
    if origin is dict and isinstance(value, dict):
        return {key: _convert(arguments[1], item, f"`{key}`") for key, item in value.items()}
    if origin is tuple and isinstance(value, list):
        kinds = [arguments[0]] * len(value) if arguments[-1] is ... else arguments
        if len(kinds) == len(value):
            return tuple(_convert(each, item, name) for each, item in zip(kinds, value, strict=True))
    if kind is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if type(value) is kind and kind is not float:
        return value
    raise ValueError(f"{name} should be {getattr(kind, '__name__', kind)}, not {str(value)[:40]!r}")
