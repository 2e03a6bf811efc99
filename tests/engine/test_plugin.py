"""The plugin against each version of TensorRT's real headers, which no package that pip can install carries."""

import ctypes
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.stand_ins.plugin import HostPlugin
from tests.support import ROOT, lacking, python
from tools.gpu_check.cases import CASES
from trtface import TrtfaceError
from trtface.engine.kernels import compile_plugin
from trtface.graph.plugin import with_plugin


def major_of(headers):
    return int(re.search(r"define \w*MAJOR\w* (\d+)", (headers / "NvInferVersion.h").read_text())[1])


SYSTEM = list(Path("/usr/include").glob("*-linux-gnu/NvInferRuntime.h"))
PUBLIC = Path(os.environ.get("TRTFACE_DATA", os.devnull)).glob("tensorrt_headers/*/NvInferRuntime.h")
HEADERS = sorted((path.parent for path in [*sorted(PUBLIC), *SYSTEM]), key=major_of)
NONE = [pytest.param(None, marks=pytest.mark.skip("needs TensorRT's headers, in tensorrt_headers/ of TRTFACE_DATA"))]
USED_CASES = ["vgg16's layout", "SCRFD's decoding", "YuNet's decoding", "a batch", "NMS with a margin"]


def with_headers(folders):
    return pytest.mark.parametrize("headers", folders or NONE, ids=lambda folder: folder and folder.name)


def creators_in(path):
    library, count = ctypes.CDLL(str(path)), ctypes.c_int()
    (library.getCreators if hasattr(library, "getCreators") else library.getPluginCreators)(ctypes.byref(count))
    return count.value


@with_headers(HEADERS)
def test_its_whole_life_on_the_host_gives_the_twins_faces(headers, tmp_path):
    plugin = HostPlugin(headers, tmp_path)
    for index, name in enumerate(USED_CASES):
        case = CASES[name]()
        graph = with_plugin(onnx.ModelProto(), case.contract, case.selection).graph
        # Built for exactly these shapes, which leaves no slack in the workspace, or for larger ones.
        largest = [np.add(each.shape, index % 2 * np.array([1, 0, 3, 5])) for each in case.maps]
        outputs, twins = plugin.run(graph.node[0], case.maps, largest), case.twin()
        for declared in graph.output:
            sides = [side.dim_value or len(twins) for side in declared.type.tensor_type.shape.dim]
            assert list(outputs[declared.name].shape) == sides
        assert outputs.pop("counts").tolist() == list(map(len, twins))
        assert sum(map(len, twins)) >= case.least_faces
        for field, values in outputs.items():
            for found, twin in zip(values, twins, strict=True):
                np.testing.assert_allclose(found[: len(twin)], getattr(twin, field), rtol=1e-5, atol=1e-3)
    del graph.node[0].attribute[0]
    with pytest.raises(AssertionError, match="plugin != nullptr"):
        plugin.run(graph.node[0], case.maps, largest)


@with_headers(HEADERS[:1])
def test_cmake_builds_it_for_orin(nvcc, headers, tmp_path):
    if shutil.which("cmake") is None:
        lacking("cmake")
    settings = [f"-DTENSORRT_INCLUDE={headers}", "-DCMAKE_CUDA_ARCHITECTURES=87"]
    for step in (["-S", ROOT / "cpp_plugins", "-B", tmp_path, *settings], ["--build", tmp_path]):
        result = subprocess.run(["cmake", *step], capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
    assert creators_in(tmp_path / "libtrtface_plugin.so") == 1


@with_headers(HEADERS[1:] or HEADERS)
def test_nvcc_builds_it_for_orin_and_a_real_registry_creates_it(rtx, headers, tmp_path, monkeypatch):
    """TensorRT for RTX has mainline's registry, though it cannot put a plugin into a network."""
    monkeypatch.setenv("TENSORRT_INCLUDE", str(headers))
    (tmp_path / "plugin.so").write_bytes(compile_plugin("8.7", major_of(headers)))
    assert creators_in(tmp_path / "plugin.so") == 1
    code = f"""
import numpy as np, onnx, tensorrt_rtx as trt
from trtface.graph.plugin import Selection, with_plugin
from trtface.graph.writer import attributes_of
from trtface.networks.slim import SLIM
node = with_plugin(onnx.ModelProto(), SLIM.contract, Selection(0.5, 0.4)).graph.node[0]
registry = trt.get_plugin_registry()
registry.load_library({str(tmp_path / "plugin.so")!r})
values = attributes_of(node)
creator = registry.get_creator(node.op_type, values.pop("plugin_version").decode(), "")
arrays = {{name: np.array(value, "f" if isinstance(value, float) else "i", ndmin=1) for name, value in values.items()}}
kinds = {{"f": trt.PluginFieldType.FLOAT32, "i": trt.PluginFieldType.INT32}}
fields = [trt.PluginField(name, array, kinds[array.dtype.kind]) for name, array in arrays.items()]
for given in (fields, fields[1:]):
    print(creator.create_plugin("p", trt.PluginFieldCollection(given), trt.TensorRTPhase.BUILD) is not None)
"""
    if major_of(headers) > 8:
        assert python("-c", code).stdout.split() == ["True", "False"]


@with_headers(HEADERS)
def test_the_cpp_example_compiles(nvcc, headers, tmp_path):
    command = [nvcc, "-std=c++17", "-isystem", headers, "-c", ROOT / "cpp_plugins/example.cpp"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


@with_headers(HEADERS[:1])
def test_the_headers_of_another_major_version_are_refused(nvcc, headers, monkeypatch):
    monkeypatch.setenv("TENSORRT_INCLUDE", str(headers))
    with pytest.raises(TrtfaceError, match="another major version"):
        compile_plugin("8.7", major_of(headers) + 1)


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
