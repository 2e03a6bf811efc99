"""Progress bars, on stderr."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, unit: str, **settings: Any) -> tqdm:
    """Redrawn seldom when stderr is a log, where every redraw stays."""
    return tqdm(items, label, unit=f" {unit}", mininterval=0.2 if sys.stderr.isatty() else 10, **settings)
