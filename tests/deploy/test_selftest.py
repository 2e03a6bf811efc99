"""`trtface selftest`, in a process of its own, because it forks."""

import json

import pytest

from tests.support import ROOT, python

ON_A_STAND_IN = """
import os, sys
from tests.stand_ins import driver, libcuda, tensorrt
from trtface.backends.gpu import libcuda as calls
from trtface.cli.main import main
from trtface.engine import builder
from trtface.latency import measurement, timing
sys.modules["pycuda.driver"] = cuda = driver.Driver(sys.argv.pop(1))
api = sys.modules["tensorrt"] = tensorrt.make_tensorrt(cuda, "10.3.0")
library = libcuda.Libcuda(cuda)
calls.open_library, builder.compile_kernels = lambda: library, lambda _: b"kernels"
api.cannot_build = lambda graph: graph.graph.initializer[0].data_type == 1 and os.abort()  # only FP32
measurement.FEWEST_BLOCKS = timing.FEWEST_BLOCKS = 1
sys.exit(main())
"""


def test_it_builds_compares_and_times_and_outlives_a_crash(host_kernels, tmp_path):
    options = ["--precisions", "fp32,int8", "--sizes", "320x256", "--seconds", 0.1, "--json", "-o", tmp_path / "r.txt"]
    result = python("-c", ON_A_STAND_IN, host_kernels, "selftest", *options, cwd=ROOT)
    steps = json.loads(result.stdout)["steps"]
    (failed,) = (step for step in steps if step["result"] == "FAILED")
    assert (result.returncode, "--precision fp32" in failed["name"]) == (1, True)
    assert "killed by SIGABRT" in failed["output"]
    assert sum(step["name"].startswith("trtface bench") and "p50" in step["output"] for step in steps) >= 3
    report = (tmp_path / "r.txt").read_text()
    for words in (
        "ONNX Runtime",
        "INT8 on the CPU against FP32",
        "the plan on the GPU",
        "INT8 at 320x256 against FP32",
    ):
        assert words in report
    assert "not finished" not in report


@pytest.mark.parametrize("arguments", [["-o", "mine.txt"], ["absent.jpg"]])
def test_bad_paths_are_refused_at_once(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.txt").write_text("mine")
    result = cli("selftest", *arguments)
    assert (result.status, arguments[-1] in result.err) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
