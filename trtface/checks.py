"""Checks of the API's keywords."""

import math
import numbers
from collections.abc import Sequence

from trtface.errors import TrtfaceError


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise TrtfaceError(f"{name} is one of {', '.join(choices)}; not {value!r}.")


def check_number(name: str, value: object, low: float, high: float = math.inf, whole: bool = False) -> None:
    kind = numbers.Integral if whole else numbers.Real
    if value is not None and not (isinstance(value, kind) and low <= float(value) <= high):
        span = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        raise TrtfaceError(f"{name} is a {'whole ' if whole else ''}number {span}; not {value!r}.")
