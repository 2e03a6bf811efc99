"""Progress bars, on stderr."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, unit: str, **settings: Any) -> tqdm:
    """Redrawn seldom when stderr is a log, where every redraw stays."""
    seconds = 0.2 if sys.stderr.isatty() else 10
    # By the clock alone. tqdm would take the leap of a resumed job for its pace, and draw nothing for many minutes.
    return tqdm(items, label, unit=f" {unit}", mininterval=seconds, miniters=0, **settings)
