"""The GPU check itself must work when a GPU turns up."""

import sys

from tests.support import ROOT, python
from tools.gpu_check.checks import GpuCheck


def test_without_tensorrt_torch_supplies_the_network(driver, nvcc, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    check = GpuCheck(repeats=1, torch_device="cpu")
    check.kernel_timings()
    check.runtime()
    assert "ok      runtime equals the CPU backend: the network in torch" in capsys.readouterr().out
    assert "no TensorRT" in check.not_checked[0]


def test_with_tensorrt_a_wrong_network_is_caught(jetson):
    jetson().damage = lambda output: output * 0.5
    check = GpuCheck(repeats=1)
    check.runtime()
    assert len(check.failed) == 3


def test_without_a_gpu_it_says_so():
    result = python("-m", "tools.gpu_check", cwd=ROOT)
    assert result.returncode == 1
    assert result.stderr.startswith("error: ")
