"""The plugin against TensorRT's real headers. No package that pip can install carries those."""

import ctypes
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT, python
from trtface import TrtfaceError
from trtface.engine.kernels import compile_plugin

SYSTEM = [path.parent for path in Path("/usr/include").glob("*-linux-gnu/NvInferRuntime.h")]
HEADERS = [Path(each) for each in os.environ.get("TRTFACE_TENSORRT_HEADERS", "").split(os.pathsep) if each] or SYSTEM
with_headers = pytest.mark.parametrize(
    "headers",
    HEADERS or [pytest.param(None, marks=pytest.mark.skip("needs TensorRT's headers; set TRTFACE_TENSORRT_HEADERS"))],
    ids=str,
)


@with_headers
def test_cmake_builds_a_library_that_offers_one_creator(nvcc, headers, tmp_path):
    if shutil.which("cmake") is None:
        pytest.skip("needs cmake")
    settings = [f"-DTENSORRT_INCLUDE={headers}", "-DCMAKE_CUDA_ARCHITECTURES=87"]
    for step in (["-S", ROOT / "cpp_plugins", "-B", tmp_path, *settings], ["--build", tmp_path]):
        result = subprocess.run(["cmake", *step], capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
    library, count = ctypes.CDLL(str(tmp_path / "libtrtface_plugin.so")), ctypes.c_int()
    (library.getCreators if hasattr(library, "getCreators") else library.getPluginCreators)(ctypes.byref(count))
    assert count.value == 1


@with_headers
def test_a_real_registry_loads_it_and_creates_it_from_our_node(rtx, headers, tmp_path, monkeypatch):
    """TensorRT for RTX has mainline's registry, though it cannot put a plugin into a network."""
    major = int(re.search(r"define \w*MAJOR\w* (\d+)", (headers / "NvInferVersion.h").read_text())[1])
    monkeypatch.setenv("TENSORRT_INCLUDE", str(headers))
    (tmp_path / "plugin.so").write_bytes(compile_plugin("8.7", major))
    with pytest.raises(TrtfaceError, match="another major version"):
        compile_plugin("8.7", major + 1)
    code = f"""
import numpy as np, tensorrt_rtx as trt
from trtface.graph.model import Model
from trtface.graph.plugin import Selection, with_plugin
from trtface.graph.writer import attributes_of
model, registry = Model.load("slim"), trt.get_plugin_registry()
node = with_plugin(model.graph, model.spec, Selection(0.5, 0.4)).graph.node[-1]
registry.load_library({str(tmp_path / "plugin.so")!r})
creator = registry.get_creator(node.op_type, "1", "")
values = attributes_of(node).items()
arrays = {{name: np.array(value, "f" if isinstance(value, float) else "i", ndmin=1) for name, value in values}}
kinds = {{"f": trt.PluginFieldType.FLOAT32, "i": trt.PluginFieldType.INT32}}
fields = [trt.PluginField(name, array, kinds[array.dtype.kind]) for name, array in arrays.items()]
for given in (fields, fields[1:]):
    print(creator.create_plugin("p", trt.PluginFieldCollection(given), trt.TensorRTPhase.BUILD) is not None)
"""
    if major > 8:
        assert python("-c", code).stdout.split() == ["True", "False"]


def test_without_headers_it_says_where_to_get_them(jetson, cli, tmp_path, monkeypatch):
    if SYSTEM:
        pytest.skip("this system has the headers")
    jetson()
    monkeypatch.delenv("TENSORRT_INCLUDE", raising=False)
    result = cli("build-engine", "--plugin", "-o", tmp_path / "e")
    assert result.status == 1
    assert "libnvinfer-dev" in result.err
    assert not any(tmp_path.iterdir())


def test_tensorrt_for_rtx_refuses_it(rtx, cli, tmp_path):
    assert "no plugin layers" in cli("build-engine", "--plugin", "-o", tmp_path / "e").err
