import cv2
import numpy as np
import pytest

from tests.support import GROUP, PORTRAIT
from trtface import Detector
from trtface.graph import openvino_runtime
from trtface.graph.runtimes import OpenVino, native_runtime

pytestmark = pytest.mark.skipif(native_runtime() is not OpenVino, reason="only OpenVINO compiles for a shape")


@pytest.fixture
def compiled(monkeypatch):
    shapes, plain = [], OpenVino._compile
    monkeypatch.setattr(OpenVino, "_compile", lambda self, shape: (shapes.append(shape), plain(self, shape))[1])
    return shapes


def open_runtime(model, size=None):
    return OpenVino(model.reduced("int8", OpenVino.qdq_style).graph, [each.name for each in model.spec.levels], 1, size)


def test_a_shape_that_keeps_coming_is_compiled_once_and_gives_the_same_numbers(model, compiled, monkeypatch):
    monkeypatch.setattr(openvino_runtime, "_PIXELS_WORTH_COMPILING", 2e6)
    run, image = open_runtime(model), cv2.resize(cv2.imread(str(GROUP)), (1024, 768))[None]
    first = [each.copy() for each in run(image)]
    assert image.shape not in compiled
    for _ in range(4):
        run(image)
    run._fixed[image.shape].result()
    for before, after in zip(first, run(image), strict=True):
        np.testing.assert_array_equal(before, after)
    assert compiled.count(image.shape) == 1


def test_the_search_compiles_a_canvas_only_once_it_keeps_coming(compiled):
    with Detector(backend="active") as detector:
        assert len(compiled) == 2  # as many as for a dense pass
        photo = cv2.resize(cv2.imread(str(PORTRAIT)), (1280, 1280))
        first, *later = (detector(photo) for _ in range(8))
        detector._backend.search.oracle._cpu._network._compiler.shutdown()
        assert len(compiled) > 2
        assert len(first) == 1
        for faces in (*later, detector(photo)):
            np.testing.assert_array_equal(faces.boxes, first.boxes)


def test_unexpected_shapes_share_one_compilation(model, compiled):
    run = open_runtime(model, (64, 64))
    for side in (96, 128, 96):
        assert run(np.zeros((1, side, side, 3), np.uint8))[1].shape[2:] == (side // 8, side // 8)
    assert len(compiled) == 2
