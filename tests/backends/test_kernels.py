"""cpp_plugins/kernels.cu, run on the host through the real launchers."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tools.gpu_check.cases import CASES, scattered
from tools.gpu_check.frames import LAYOUTS, PASSES, check_letterbox
from trtface.engine.gpu import Gpu
from trtface.engine.kernels import compile_kernels
from trtface.geometry.passes import Pass
from trtface.geometry.postprocess import Selection


@pytest.mark.parametrize("name", CASES)
def test_kernel_equals_twin(name, driver):
    with (gpu := Gpu()).current():
        CASES[name]().check(gpu, b"host")


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    size=st.tuples(st.integers(1, 200), st.integers(1, 120)),
    candidates=st.integers(1, 2500),
    selection=st.builds(Selection, st.floats(0, 0.5), st.floats(0, 1), st.integers(1, 400)),
    seed=st.integers(0, 99),
)
def test_kernel_equals_twin_on_any_input(driver, size, candidates, selection, seed):
    with (gpu := Gpu()).current():
        scattered(candidates, 1, size, selection=selection, seed=seed).check(gpu, b"host")


def test_the_best_candidates_survive_wherever_they_are(driver):
    def rising(values, rng):
        values[:, :, 4:-1] = 0
        values[:, :, -1] = np.linspace(0.1, 0.9, values.shape[3]) if values.shape[3] > 100 else -9

    case = scattered(0, 5, selection=Selection(0.5, 1, max_faces=5), edit=rising)
    with (gpu := Gpu()).current():
        [faces] = case.upload(gpu, b"host").run()
    assert faces.scores == pytest.approx([1 / (1 + np.exp(-0.9))] * 5)
    assert (faces.boxes[:, 2:] > (600, 440)).all()


@pytest.mark.parametrize("compute_capability", ["8.7", "9.0"])
def test_nvcc_compiles_the_kernels(nvcc, compute_capability):
    image = compile_kernels(compute_capability)
    assert image[:4] == (0xBA55ED50).to_bytes(4, "little")  # a fatbin
    assert b"collect_candidates" in image
    assert b"select_faces" in image
    assert b"letterbox" in image


@pytest.mark.parametrize("integrated", [0, 1])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_letterbox_equals_the_cpus(driver, layout, integrated):
    driver.gpu.integrated = integrated
    with (gpu := Gpu()).current():
        check_letterbox(gpu, b"host", layout, list(PASSES.values()))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(*[st.integers(1, 300)] * 2, *[st.integers(1, 80)] * 2, st.booleans()), min_size=1, max_size=3)
)
def test_letterbox_equals_the_cpus_at_any_size(driver, rows):
    cases = [
        ((width, height), Pass((across, down), (64, 48), mirrored=flip)) for width, height, across, down, flip in rows
    ]
    with (gpu := Gpu()).current():
        check_letterbox(gpu, b"host", "BGR", cases)
