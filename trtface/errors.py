"""Expected failures."""

import importlib
import re
from types import ModuleType

_HIDDEN = "***"
_USER_AND_PASSWORD = re.compile(r"(:/+[^\s/:]*:)[^\n]*@(?=[\w\[])")
_TOKEN_AS_USER = re.compile(r"(://)[^\s/:]+@")
_WITHOUT_SCHEME = re.compile(r"(?<![^\s'\"=])([^\s/:@'\"=]+:)(?!/)\S*@(?=[\w\[])")
_ADDRESS = re.compile(r"(?<!\S)\S*(?::/|@|\?[\w.-]+=)\S*")
_QUERY = re.compile(r"(?<=\S)[?;&][^\s\"]*[^\s\".,:]")
_QUERY_PART = re.compile(r"([?;&])([\w.-]+=(?=[^=]))?([^?;&]+)")
_HARMLESS_PART = re.compile(r"(?i).(channel|subtype|stream|camera)=\d{1,3}")  # they tell a recorder's cameras apart
_SECRET_PROPERTY = re.compile(
    r"""(?i)((?:pass(?:word|wd|phrase)?|pas|psw|pwd?|token|secret|key|auth|headers|cookies|streamid)=)"""
    r"""(?!\*\*\*)("[^"]*"|'[^']*'|[^\s&]+)"""
)


class TrtfaceError(Exception):
    """An expected failure. Its message is the cause, followed by the remedy."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".rstrip()


class GpuUnavailableError(TrtfaceError):
    """Some part of the GPU stack is missing: the one failure that `auto` answers with the CPU."""


def closed_error() -> TrtfaceError:
    return TrtfaceError("This Detector is closed.", "Use it inside its `with` block, or make another.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TrtfaceError(f"{module} cannot be imported ({error}).", install_hint(extra)) from error


def install_hint(extra: str) -> str:
    return f"Install it with `pip install '.[{extra}]'` in the trtface checkout."


def hide_passwords(text: str) -> str:
    """In an address's user part and query, and among a GStreamer element's properties.

    Every maker of cameras names the password differently, so all values in a query are hidden.
    """
    for credentials in (_USER_AND_PASSWORD, _TOKEN_AS_USER, _WITHOUT_SCHEME):
        text = credentials.sub(rf"\1{_HIDDEN}@", text)
    text = _SECRET_PROPERTY.sub(rf"\1{_HIDDEN}", text)
    return _ADDRESS.sub(lambda address: _QUERY.sub(_hide_query, address[0]), text)


def _hide_query(query: re.Match[str]) -> str:
    return _QUERY_PART.sub(
        lambda part: part[0] if _HARMLESS_PART.fullmatch(part[0]) else f"{part[1]}{part[2] or ''}{_HIDDEN}", query[0]
    )
