"""Checking the values of options."""

import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable

from trtface.errors import TrtfaceError

_SIDES = range(32, 8193)


def number(kind: Callable[[str], float], low: float, high: float = math.inf) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            if low <= (value := kind(text)) <= high:
                return value
        except ValueError:
            pass
        span = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        raise ArgumentTypeError(f"expected a {'whole ' if kind is int else ''}number {span}, not {text!r}")

    return convert


def size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", text)
    if not match or not all(int(side) in _SIDES for side in match.groups()):
        raise ArgumentTypeError(f"expected WIDTHxHEIGHT, each from {_SIDES[0]} to {_SIDES[-1]}, not {text!r}")
    return int(match[1]), int(match[2])


def zone(text: str) -> list[tuple[float, float]]:
    from trtface.geometry.zones import checked_polygon  # late, so that --help needs no NumPy

    try:
        numbers = [float(part) for part in text.split(",")]
        checked_polygon(corners := list(zip(numbers[::2], numbers[1::2], strict=True)), "this zone")
    except ValueError:
        raise ArgumentTypeError(f"expected x1,y1,x2,y2 in pixels, or more such pairs; not {text[:80]!r}") from None
    except TrtfaceError as error:
        raise ArgumentTypeError(str(error)) from None
    return corners


def compute_capability(text: str) -> str:
    if not (match := re.fullmatch(r"(?:sm_?)?(\d{1,2})\.?(\d)", text.lower())):
        raise ArgumentTypeError(f"expected a compute capability such as 8.7, not {text!r}")
    return f"{match[1]}.{match[2]}"


def one_of(*choices: str) -> Callable[[str], str]:
    """Unlike argparse's `choices`, this also checks what a recipe supplies, and takes upper case."""

    def convert(text: str) -> str:
        if text.lower() not in choices:
            raise ArgumentTypeError(f"expected one of {', '.join(choices)}; not {text!r}")
        return text.lower()

    return convert


def list_of(convert: Callable[[str], object]) -> Callable[[str], list[object]]:
    return lambda text: [convert(part) for part in names(text)]


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]
