"""What we use of TensorRT and CUDA, against their real bindings and headers."""

import ctypes
import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.engine.bindings import Checked, describe_module
from tests.stand_ins.tensorrt import RTX_VERSION
from tests.support import PORTRAIT, ROOT, lacking, python
from trtface import Detector
from trtface.backends.gpu import libcuda
from trtface.engine import builder

BINDINGS = Path(sys.prefix, "tensorrt-bindings")  # where ./run-tests puts them


@pytest.mark.parametrize("version", ["8.6.1", "10.3.0", "10.16.1.11", "11.4.0.106"])
def test_every_name_and_call_fits_the_real_bindings(jetson, cli, tmp_path, monkeypatch, version):
    if not (BINDINGS / version).is_dir():
        if sys.version_info >= (3, 12) and version == "8.6.1":
            pytest.skip("TensorRT 8.6 has no bindings for this Python")
        lacking(f"TensorRT {version}'s bindings; run ./run-tests")
    result = python(ROOT / "tests/engine/bindings.py", BINDINGS / version)
    assert result.returncode == 0, result.stderr
    real, used = json.loads(result.stdout), set()
    monkeypatch.setitem(sys.modules, "tensorrt", Checked(jetson(version), "module", real, used))
    monkeypatch.setattr("importlib.import_module", _from_loaded_modules(importlib.import_module))
    monkeypatch.setattr(builder, "compile_plugin", lambda *_: b"library")

    for options in (["int8", "--batch", 2], ["fp32", "--plugin"]):
        folder = tmp_path / options[0]
        built = cli("build-engine", "--precision", *options, "--size", "256x256", "--unchecked", "-o", folder)
        assert built.status == 0, built.err
        with Detector(folder) as detector:
            assert len(detector(PORTRAIT)) == 1

    assert {"IExecutionContext.execute_async_v3", "IPluginRegistry.load_library", "ITimingCache.serialize"} <= used
    assert {"num_errors", "get_error"} <= real["OnnxParser"].keys()
    assert "log" in real["ILogger"]
    assert "ERROR" in real["Severity"]
    if not version.startswith("8"):
        assert {"phase_start", "step_complete", "phase_finish"} <= real["IProgressMonitor"].keys()


def test_every_name_and_call_fits_tensorrt_for_rtx(rtx, jetson, monkeypatch):
    real, used = describe_module(importlib.import_module("tensorrt_rtx")), set()
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", Checked(jetson(RTX_VERSION), "module", real, used))
    monkeypatch.setattr("importlib.import_module", _from_loaded_modules(importlib.import_module))
    with Detector(backend="tensorrt", precision="fp32") as detector:
        assert len(detector(PORTRAIT)) == 1
    assert {"BuilderFlag.REQUIRE_USER_ALLOCATION", "IExecutionContext.is_stream_capturable"} <= used


def _from_loaded_modules(import_module):
    """The import system would ask the checked module for its own attributes."""
    return lambda name, *rest: (
        sys.modules[name] if name.startswith("tensorrt") and sys.modules.get(name) else import_module(name, *rest)
    )


def test_driver_calls_fit_cuda_h(nvcc, tmp_path):
    """Each argument has the size, and each constant the value, that the header gives it."""
    lines = ["#include <cuda.h>", "#include <tuple>", "template <int N, class... A> constexpr int size(CUresult(A...))"]
    lines += ["{ return sizeof(std::tuple_element_t<N, std::tuple<A...>>) + 100 * sizeof...(A); }"]
    for name, types in libcuda.SIGNATURES.items():
        sizes = enumerate(ctypes.sizeof(kind) + 100 * len(types) for kind in types)
        lines += [f'static_assert(size<{index}>({name}) == {size}, "{name}");' for index, size in sizes]
        lines += [
            f"#ifdef {name}",
            f'static_assert(sizeof(EXPANDED({name})) == sizeof("{name}"), "renamed");',
            "#endif",
        ]
    lines += [f"static_assert({name} == {value});" for name, value in vars(libcuda).items() if re.match("CU_", name)]
    quote = "#define QUOTED(name) #name\n#define EXPANDED(name) QUOTED(name)\n"
    (tmp_path / "check.cpp").write_text(quote + "\n".join(lines))
    command = [nvcc, "-std=c++17", "-c", "check.cpp", "-o", os.devnull]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
