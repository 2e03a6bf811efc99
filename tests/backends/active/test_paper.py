import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import GROUP, NO_FACE, PORTRAIT, PORTRAIT_FACE, assert_finds
from tools.active.experiments import STOP_VOTES, first_face
from tools.active.pictures import draw_search
from tools.active.sliding_window import sliding_window
from trtface import Detector, TrtfaceError
from trtface.backends.active.paper import loop
from trtface.backends.active.paper.cascade import Cascade, Integrals, ask
from trtface.backends.active.paper.edges import bin_of, edge_integrals, proportion
from trtface.backends.active.paper.model import SearchModel
from trtface.backends.active.paper.poses import FAMILIES, SIZES
from trtface.backends.active.paper.search import GreyTile, PaperSearch
from trtface.constants import BUNDLED_SEARCH
from trtface.geometry.boxes import iou
from trtface.geometry.planner import Coverage

# One stage, which wants the lower half brighter than the upper.
CASCADE = """<?xml version="1.0"?><opencv_storage><cascade><featureType>HAAR</featureType>
<height>20</height><width>20</width>
<stages><_><stageThreshold>0.5</stageThreshold><weakClassifiers><_><internalNodes>0 -1 0 0.1</internalNodes>
<leafValues>0 1</leafValues></_></weakClassifiers></_></stages>
<features><_><rects><_>2 2 16 16 -1.</_><_>2 10 16 8 2.</_></rects></_></features></cascade></opencv_storage>"""


@pytest.fixture(scope="module")
def bundled():
    return SearchModel.load(BUNDLED_SEARCH)


@pytest.fixture(scope="module")
def search(bundled):
    return PaperSearch(bundled, Coverage(), traced=10)


def test_a_hundred_times_fewer_calls_than_the_sliding_window(bundled, search):
    image = cv2.imread(str(PORTRAIT))
    found, calls = first_face(search, image, 70)
    slid, all_calls = sliding_window(
        bundled.cascade, image[::-1], np.rint(SIZES * 3.5), np.random.default_rng(0), 3 * STOP_VOTES
    )
    assert iou(found[:, :4], PORTRAIT_FACE).max() > 0.5
    assert (len(slid), 100 * calls < all_calls / 2) == (0, True)  # a random start meets the face halfway, on average


@pytest.mark.parametrize("fill", ["flat", "noise", "stripes"])
def test_the_posterior_stays_finite_and_adds_up(search, fill):
    grey = {
        "flat": np.zeros((90, 120)),
        "noise": np.random.default_rng(0).integers(0, 256, (90, 120)),
        "stripes": np.tile([0, 0, 255, 255], (90, 30)),
    }[fill]
    tree, pauses = search.tree, 0
    for _ in search.steps(GreyTile(grey.astype(np.uint8), (0, 0), 1), 50, left_over=0):
        waiting, pauses = tree.mass[tree.heap[: tree.counts[loop.WAITING]]], pauses + 1
        assert np.isfinite(waiting).all()
        assert waiting.sum() == pytest.approx(tree.left[0], abs=1e-9)
    assert pauses > 10
    assert tree.counts[loop.NODES] <= len(loop.Tree.empty(120, 90).nodes)


def test_the_first_question_has_the_highest_gini_gain(search):
    grey = cv2.imread(str(PORTRAIT), cv2.IMREAD_GRAYSCALE)[:128, :128].copy()
    next(search.steps(GreyTile(grey, (0, 0), 1), 1, left_over=0))
    *_, level, family = search.tree.trace[0]
    masses = np.array([1, *[loop.FACES_A_PIXEL * 4.0**level / 4] * 4])
    gains = [masses @ search.tables.distances[level, each] @ masses for each in range(FAMILIES)]
    assert family == np.argmax(gains)


def test_an_answer_multiplies_its_cells_mass_by_the_likelihood_ratio(search):
    grey = cv2.imread(str(PORTRAIT), cv2.IMREAD_GRAYSCALE)[60:188, 160:288].copy()
    tile, tree = GreyTile(grey, (0, 0), 1), search.tree
    next(search.steps(tile, 0, left_over=0))
    node = tree.heap[0]
    prior = tree.mass[node].copy()
    next(search.steps(tile, 1, left_over=0))
    x, y, level, family = tree.trace[0]
    ratios = search.tables.ratios[level, family, bin_of(proportion(edge_integrals(grey), x, y, level, family))]
    assert abs(np.log(ratios)).max() > 0.05
    np.testing.assert_allclose(tree.mass[node], prior * ratios)


@given(st.integers(0, 39), st.integers(0, 29), st.integers(1, 4), st.integers(0, FAMILIES - 1))
def test_a_proportion_is_its_windows_count(x, y, level, family):
    counts = edge_integrals(np.random.default_rng(x).integers(0, 256, (30, 40), np.uint8))
    edges, side = np.diff(np.diff(counts[..., family % 5], axis=0), axis=1), 2**level
    margin = family // 5 * side // 2
    expected = edges[max(y - margin, 0) : y + side + margin, max(x - margin, 0) : x + side + margin].mean()
    assert proportion(counts, x, y, level, family) == pytest.approx(expected)


def test_a_step_is_one_line_of_edges_in_its_direction():
    step = np.repeat(np.uint8([[0, 200]] * 20), 10, axis=1)
    assert edge_integrals(step)[-1, -1].tolist() == [16, 16, 0, 0, 0]
    assert edge_integrals(step.T.copy())[-1, -1].tolist() == [16, 0, 16, 0, 0]


def test_opencvs_file_is_read_and_scaled(tmp_path):
    (tmp_path / "c.xml").write_text(CASCADE)
    cascade = Cascade.read(tmp_path / "c.xml").scaled(np.array([20, 47]), 61)
    for image, passed in ((np.repeat(np.uint8([[0], [200]]), 30, 0), 1), (np.repeat(np.uint8([[200], [0]]), 30, 0), 0)):
        sums, squares = cv2.integral2(np.tile(image, 60))
        integrals = Integrals(sums.ravel(), squares.ravel(), 60, 60)
        assert [ask(cascade, integrals, x, 30, size) for x, size in ((30, 0), (30, 1), (5, 0))] == [passed, passed, -1]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("HAAR", "LBP"),
        ("2 10 16 8", "2 10 16 80"),
        ("0 -1 0 0.1", "1 -1 0 0.1 0 -2 0 0.2"),
        ("</stages>", ""),
        ("-1 0 0.1", "-1 7 0.1"),
    ],
)
def test_other_cascades_are_refused(tmp_path, old, new):
    (tmp_path / "c.xml").write_text(CASCADE.replace(old, new))
    with pytest.raises(TrtfaceError, match=r"c\.xml is no cascade"):
        Cascade.read(tmp_path / "c.xml")


def test_a_model_is_fitted_to_a_users_photos(cli, detector, tmp_path):
    lines = []
    for name, image in (
        ("a.png", cv2.resize(cv2.imread(str(GROUP)), None, fx=1.6, fy=1.6)),
        ("b.png", cv2.imread(str(PORTRAIT))),
        ("c.png", cv2.imread(str(GROUP))),
    ):
        cv2.imwrite(str(tmp_path / name), image)
        boxes = detector(image).boxes
        lines += [name, str(len(boxes)), *(f"{x1} {y1} {x2 - x1} {y2 - y1}" for x1, y1, x2, y2 in boxes)]
    (tmp_path / "labels.txt").write_text("\n".join(lines))
    output = tmp_path / "mine.safetensors"
    assert cli("fit-search", tmp_path, "-o", output).status == 0
    assert_finds(Detector(search_model=output, min_face=60)(PORTRAIT), PORTRAIT_FACE, 0.5)

    output.write_bytes(output.read_bytes()[:-9])
    assert "damaged" in cli("detect", PORTRAIT, "--search-model", output).err
    (tmp_path / "labels.txt").write_text(f"{NO_FACE}\n1\n10 10 90 90\n")
    assert "finds 0 of the labelled faces" in cli("fit-search", tmp_path, "-o", output).err


def test_the_pictures(bundled, tmp_path):
    assert draw_search(bundled, cv2.imread(str(PORTRAIT)), 80, tmp_path / "a.png") > 5
    assert cv2.imread(str(tmp_path / "a.png")).shape == (3 * 256, 5 * 256, 3)
