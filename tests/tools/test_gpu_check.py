"""The GPU check itself must work when a GPU turns up."""

import sys

import pytest

from tests.support import ROOT, python
from tools.gpu_check import kernels
from tools.gpu_check.log import CheckLog
from tools.gpu_check.runtime import RuntimeCheck
from trtface.engine import builder
from trtface.engine.gpu import Gpu


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_without_tensorrt_torch_supplies_the_network(driver, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    check = RuntimeCheck(Gpu(), b"host", log := CheckLog(repeats=1), torch_device="cpu")
    kernels.time(Gpu(), b"host", log)
    check.outside_the_network()
    check.against_the_cpu()
    assert "ok      the runtime equals the CPU backend: torch" in capsys.readouterr().out
    assert log.failed == []
    assert "no TensorRT" in log.not_checked[0]


@pytest.mark.parametrize(("factor", "failures"), [(1, 0), (0.5, 4)])
def test_with_tensorrt_only_a_wrong_network_fails(jetson, monkeypatch, factor, failures):
    jetson().damage = lambda output: output * factor
    monkeypatch.setattr(builder, "compile_plugin", lambda *_: b"library")
    RuntimeCheck(Gpu(), b"host", log := CheckLog(repeats=1), torch_device="cpu").against_the_cpu()
    assert len(log.failed) == failures


def test_without_a_gpu_it_says_so():
    result = python("-m", "tools.gpu_check", cwd=ROOT)
    assert result.returncode == 1
    assert result.stderr.startswith("error: ")
