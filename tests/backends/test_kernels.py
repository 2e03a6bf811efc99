"""cpp_plugins/kernels.cu, run on the host through the real launchers."""

import importlib.metadata
import re
import subprocess

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import lacking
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


def cuda_tool(name):
    try:
        return next(each.locate() for each in importlib.metadata.files(f"nvidia-cuda-{name}") if each.name == name)
    except importlib.metadata.PackageNotFoundError:
        lacking(name)


@pytest.mark.parametrize("compute_capability", ["8.7", "11.0"], ids=["Orin", "Thor"])
def test_the_machine_code_has_wide_loads_and_spills_nothing(nvcc, tmp_path, compute_capability):
    supported = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True, text=True, check=True).stdout
    if f"sm_{compute_capability.replace('.', '')}" not in supported.split():
        pytest.skip("this nvcc is older than that GPU")
    (tmp_path / "kernels.fatbin").write_bytes(compile_kernels(compute_capability))

    def dump(option):
        command, path = [cuda_tool("cuobjdump"), option, "kernels.fatbin"], {"PATH": cuda_tool("nvdisasm").parent}
        text = subprocess.run(command, cwd=tmp_path, env=path, capture_output=True, text=True, check=True).stdout
        _, *parts = re.split(r"Function (?:: )?(\w+)", text)
        return dict(zip(parts[::2], parts[1::2], strict=True))

    resources, code = dump("--dump-resource-usage"), dump("--dump-sass")
    # select_faces' 1,024 threads fit a multiprocessor at 64. At 40, the others fill all of Orin's 1,536 threads.
    for name, most in {"fetch": 40, "letterbox": 40, "collect_candidates": 40, "select_faces": 64}.items():
        used = {key: int(value) for key, value in re.findall(r"(REG|STACK|LOCAL):(\d+)", resources[name])}
        assert (used["REG"] <= most, used["STACK"], used["LOCAL"]) == (True, 0, 0), (name, used)
    assert re.findall(r"\b(?:LD|ST)G?\.E\S*", code["fetch"]) == ["LDG.E.128", "STG.E.128"]
    assert {"LDG.E.CONSTANT", "LDG.E.U8.CONSTANT"} <= set(re.findall(r"LDG\S*", code["letterbox"]))  # through L1
    assert not re.search(r"\bLD\.E", code["letterbox"])


@pytest.mark.parametrize("integrated", [0, 1])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_letterbox_equals_the_cpus(driver, layout, integrated):
    driver.gpu.integrated = integrated
    with (gpu := Gpu()).current():
        check_letterbox(gpu, b"host", layout, list(PASSES.values()))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(*[st.integers(1, 300)] * 2, *[st.integers(1, 80)] * 2, st.booleans()), min_size=1, max_size=3),
    st.sampled_from([(64, 48), (61, 47)]),
)
def test_letterbox_equals_the_cpus_at_any_size(driver, rows, canvas):
    cases = [
        ((width, height), Pass((across, down), canvas, mirrored=flip)) for width, height, across, down, flip in rows
    ]
    with (gpu := Gpu()).current():
        check_letterbox(gpu, b"host", "BGR", cases)
