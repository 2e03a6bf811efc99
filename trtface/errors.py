"""Expected failures."""

import importlib
from types import ModuleType


class TrtfaceError(Exception):
    """An expected failure. Its message names the cause and the remedy."""


class GpuUnavailableError(TrtfaceError):
    """Some part of the GPU stack is missing: the one failure that `auto` answers with the CPU."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TrtfaceError(f"{module} cannot be imported ({error}). {install_hint(extra)}") from error


def install_hint(extra: str) -> str:
    return f"Install it with `pip install '.[{extra}]'` in the trtface checkout."
