"""Curves as pictures."""

import io
from pathlib import Path

import numpy as np

from trtface import files
from trtface.errors import TrtfaceError, import_extra


def check_plottable(path: Path) -> None:
    import_extra("matplotlib", "eval")
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".svg", ".pdf"):
        raise TrtfaceError(f"Cannot tell which format {path} means.", "End its name in .png, .svg or .pdf.")


def plot_curves(
    path: Path, title: str, labels: tuple[str, str], lines: dict[str, tuple[np.ndarray, np.ndarray]], **settings: object
) -> None:
    figure = import_extra("matplotlib.figure", "eval").Figure(figsize=(6.4, 4.4), layout="constrained")
    axes = figure.subplots()
    for name, (x, y) in lines.items():
        axes.plot(x, y, label=name)
    axes.set(title=title, xlabel=labels[0], ylabel=labels[1], **settings)
    axes.grid(alpha=0.3)
    axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=110)
    files.write_bytes(path, picture.getvalue())
