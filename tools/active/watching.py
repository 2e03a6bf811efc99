"""The same three pictures for the default search, of a photo's steps or of a video's frames."""

from pathlib import Path

import cv2
import numpy as np

from tools.active.pictures import PANEL_WIDTH, PANELS, heat
from trtface import Detector, images
from trtface.backends.active.posterior import Posterior
from trtface.backends.active.questions import Question
from trtface.geometry.passes import resize, scale_size, size_of
from trtface.media.outputs.drawing import GREEN, WHITE, draw_text
from trtface.media.sampling import pictures
from trtface.pixels import Pixels

_LEAST_FACES = 1e-5  # a cell; fewer are drawn as none


def draw_default_search(source: Path, path: Path, model: str = "slim") -> int:
    """Rows: the views that were asked about, the posterior, and where work has gone. Gives the count of questions."""
    with Detector(model, backend="active") as detector:
        watcher, video = _Watcher(), detector.start_video()
        detector._backend.search.watcher = watcher
        still = source.suffix.lower() in images.SUFFIXES
        for number, picture in enumerate(pictures([source])):
            watcher.show(picture.image, None if still else f"frame {number}")
            detector.detect_frames([Pixels.of(picture.image)], [None if still else video])
    moments = np.linspace(0, len(watcher.columns) - 1, min(PANELS, len(watcher.columns))).round().astype(int)
    images.write_image(path, np.hstack([watcher.columns[moment] for moment in moments]))
    return watcher.questions


class _Watcher:
    def __init__(self) -> None:
        self.columns: list[np.ndarray] = []
        self.questions, self._every, self._work = 0, 1, np.zeros(0)

    def show(self, image: np.ndarray, label: str | None) -> None:
        self._image, self._label, self._zoom = image, label, PANEL_WIDTH / image.shape[1]
        self._size = scale_size(size_of(image), self._zoom)
        if self._work.shape != self._size[::-1]:
            self._work = np.zeros(self._size[::-1])

    def __call__(self, question: Question, posterior: Posterior) -> None:
        views = [(view.box, view.scale) for view in question.views] or [((0, 0, *size_of(self._image)), 1)]
        for box, scale in views:
            x1, y1, x2, y2 = self._shown(box).clip(0)
            self._work[y1:y2, x1:x2] += scale**2
        self.questions += 1
        if (self.questions - 1) % self._every == 0:
            self.columns.append(self._column([box for box, _ in views], posterior))
        if len(self.columns) > 20 * PANELS:  # so that a long video does not fill the memory
            self.columns, self._every = self.columns[::2], 2 * self._every

    def _column(self, views: list, posterior: Posterior) -> np.ndarray:
        panel, candidates = resize(self._image, self._size).copy(), posterior.candidates
        for boxes, colour in ((views, WHITE), (posterior.faces().boxes, GREEN)):
            for box in boxes:
                cv2.rectangle(panel, *self._shown(box).reshape(2, 2).tolist(), colour, 1)
        draw_text(panel, self._label or str(self.questions), (4, 16), 12, WHITE)
        expected = posterior.unseen.sum(axis=0)
        np.add.at(expected.ravel(), posterior.poses.cells_of(candidates.faces.boxes), candidates.faces.scores)
        return np.vstack([panel, heat(np.log(expected + _LEAST_FACES), self._size), heat(self._work, self._size)])

    def _shown(self, box: object) -> np.ndarray:
        return (np.asarray(box) * self._zoom).astype(int)
