"""How a network's answers on a shrunken image relate to its dense pass. `trtface fit-search` fits this."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from trtface import files
from trtface.errors import TrtfaceError

FORMAT = 1
MARK = "trtface.search.answers"
# The sizes at which a face is shown, in units of the contract's `reliable`, so that one fit serves other models too.
SHOWN_SIZES = 2.0 ** np.arange(-2.5, 2.5, 0.5)
CLOSE_UP_SIDES = (48, 64, 80, 96)
_TABLES = ("noticed", "offset", "slope", "spread")


class Answers(NamedTuple):
    """Each array has a value for each of SHOWN_SIZES."""

    noticed: np.ndarray  # the share of the dense pass's faces that get at least a weak box
    # The dense pass gives such a box a score of about offset + slope * its own, give or take the spread.
    offset: np.ndarray
    slope: np.ndarray
    spread: np.ndarray
    least_close_up: int = CLOSE_UP_SIDES[-1]  # with less round it, a small face loses score

    @property
    def by_size(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in _TABLES}

    def save(self, path: Path) -> None:
        arrays = {name: array.astype(np.float32) for name, array in self.by_size.items()}
        notes = {"format": FORMAT, "least_close_up": self.least_close_up}
        files.write_bytes(path, safetensors.numpy.save(arrays, {MARK: json.dumps(notes)}))

    @staticmethod
    def load(path: Path) -> "Answers":
        try:
            with safetensors.safe_open(path, "numpy") as file:
                notes = json.loads(file.metadata()[MARK])
                files.check_format(notes["format"], FORMAT, path)
                table = np.array([file.get_tensor(name) for name in _TABLES], float)
            noticed, offset, slope, spread = table
            if table.shape[1:] != SHOWN_SIZES.shape or not np.isfinite(table).all() or min(*spread, noticed[-1]) <= 0:
                raise ValueError("its numbers are out of range")
            return Answers(
                noticed, offset, slope, spread, CLOSE_UP_SIDES[CLOSE_UP_SIDES.index(notes["least_close_up"])]
            )
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise damaged(path) from error


def is_for_network(search_model: files.PathLike) -> bool:
    """Any other search model is the cascade's."""
    return MARK.encode() in files.read_bytes(Path(search_model), 4096)


def damaged(path: Path) -> TrtfaceError:
    return TrtfaceError(f"{path} is damaged, or no search model.", "Make one with `trtface fit-search`.")
