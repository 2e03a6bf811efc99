"""The paper's pictures: the sequence of queries, the posterior as it sharpens, and where computation went."""

from pathlib import Path

import cv2
import numpy as np

from tools.active.experiments import STOP_VOTES, first_face
from trtface import images
from trtface.backends.active.paper import loop
from trtface.backends.active.paper.edges import window
from trtface.backends.active.paper.model import SearchModel
from trtface.backends.active.paper.poses import SIZES, SMALLEST
from trtface.backends.active.paper.search import PaperSearch, view_of
from trtface.geometry.passes import resize, scale_size, size_of
from trtface.geometry.planner import Coverage
from trtface.media.outputs.drawing import GREEN, WHITE, draw_text

PANELS, PANEL_WIDTH = 5, 256


def draw_search(model: SearchModel, image: np.ndarray, smallest: float, path: Path) -> int:
    """Three rows, of a search up to its first face. Gives its number of steps."""
    search = PaperSearch(model, Coverage(), traced=1_000_000)
    first_face(search, image, smallest)
    tree, view = search.tree, view_of(image, (0, 0, *size_of(image)), SMALLEST / smallest)
    steps = int(tree.counts[loop.STEPS])
    moments = set(np.linspace(1, steps, PANELS).round().astype(int).tolist())
    photo = resize(image, scale_size(size_of(image), PANEL_WIDTH / image.shape[1]))
    zoom, columns = PANEL_WIDTH / view.grey.shape[1], []
    for _ in search.steps(view, 1, left_over=0):
        if (step := int(tree.counts[loop.STEPS])) in moments:
            moments.remove(step)
            maps = (np.log(_posterior(tree, view.grey.shape) / loop.FACES_A_PIXEL + 0.03), _work(tree, view.grey.shape))
            columns.append(np.vstack([_query(photo, tree, zoom), *(heat(each, size_of(photo)) for each in maps)]))
        if not moments:
            break
    images.write_image(path, np.hstack(columns))
    return steps


def _looked_at(x: int, y: int, level: int, family: int) -> np.ndarray:
    if family != loop.ORACLE:
        return np.array(window(x, y, level, family))
    return np.array([x, y, x, y]) + (1 << level) // 2 + np.array([-1, -1, 1, 1]) * int(SIZES[4 * level - 2]) // 2


def _query(photo: np.ndarray, tree: loop.Tree, zoom: float) -> np.ndarray:
    """The cell in white, what is read in black, and a face in green."""
    panel, step = photo.copy(), int(tree.counts[loop.STEPS])
    x, y, level, family = tree.trace[step - 1].tolist()
    boxes = [(_looked_at(x, y, level, family), (0, 0, 0)), (np.array(window(x, y, level, 0)), WHITE)]
    for *centre, side, votes in tree.faces[: tree.counts[loop.FACES]].tolist():
        boxes += [(np.array(centre * 2) + side / 2 * np.array([-1, -1, 1, 1]), GREEN)] * (votes >= STOP_VOTES)
    for box, colour in boxes:
        cv2.rectangle(panel, *(box * zoom).astype(int).reshape(2, 2).tolist(), colour, 2)
    draw_text(panel, str(step), (4, 16), 12, WHITE)
    return panel


def _posterior(tree: loop.Tree, shape: tuple[int, ...]) -> np.ndarray:
    density = np.zeros(shape)
    for node in tree.heap[: tree.counts[loop.WAITING]]:
        x, y, level = tree.nodes[node, :3]
        density[y : y + (1 << level), x : x + (1 << level)] = tree.mass[node].sum() / 4.0**level
    return density


def _work(tree: loop.Tree, shape: tuple[int, ...]) -> np.ndarray:
    counts = np.zeros(shape)
    for step in tree.trace[: tree.counts[loop.STEPS]].tolist():
        x1, y1, x2, y2 = _looked_at(*step).clip(0)
        counts[y1:y2, x1:x2] += 1
    return counts


def heat(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    levels = cv2.normalize(values, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.applyColorMap(cv2.resize(levels, size, interpolation=cv2.INTER_NEAREST), cv2.COLORMAP_INFERNO)
