"""Expected failures."""

import importlib
import re
from types import ModuleType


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
    """In an address's user part and query, and among a GStreamer element's properties."""
    text = re.sub(r"(:/+[^\s/:]*:)[^\n]*@(?=[\w\[])", r"\1***@", text)
    names = r"pass(?:word|wd|phrase)?|pwd?|token|secret|key|auth"
    return re.sub(rf"""(?i)((?:{names})=)("[^"]*"|'[^']*'|[^\s&]+)""", r"\1***", text)
