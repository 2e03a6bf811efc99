"""What every backend returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """The faces in one image, best first. The arrays are the caller's own."""

    boxes: np.ndarray  # float32 (N, 4): x1, y1, x2, y2 in the upright input's pixels, inside the image
    scores: np.ndarray  # float32 (N,), falling
    ids: np.ndarray | None = None  # track ids, in a stream
    complete: bool = True  # False when a budget cut the search short

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: np.ndarray | slice) -> "Detections":
        """Some of the faces, as in `faces[faces.scores > 0.8]`."""
        ids = None if self.ids is None else self.ids[which]
        return Detections(self.boxes[which], self.scores[which], ids, self.complete)

    __iter__ = None  # indexing would otherwise make it look iterable
