"""An engine folder of format 1, made by the code that wrote such folders, runs its own kernels under today's."""

import json
import subprocess
from ctypes import CDLL

import cv2
import numpy as np
import pytest

from tests.stand_ins.host import compile_for_host
from tests.support import GROUP, GROUP_FACES, ROOT, python
from trtface import Detector
from trtface.engine import kernels

COMMIT = "0ab174f"
BUILD_AND_DETECT = """
import json, sys, trtface
from tests.stand_ins import driver, libcuda, tensorrt
from trtface.backends.gpu import libcuda as calls
from trtface.cli.main import main
from trtface.engine import builder
sys.modules["pycuda.driver"] = cuda = driver.Driver(sys.argv[1])
sys.modules["tensorrt"], library = tensorrt.make_tensorrt(cuda, "8.6.2"), libcuda.Libcuda(cuda)
calls.open_library, builder.compile_kernels = lambda: library, lambda _: b"kernels"
assert main("build-engine --precision fp32 --size 800x416 --batch 2 --unchecked -o engine".split()) == 0
print(json.dumps(trtface.Detector("engine", backend="tensorrt")(sys.argv[2]).boxes.tolist()))
"""


def test_it_gives_the_same_boxes_with_no_compiler(jetson, driver, tmp_path, monkeypatch):
    paths = ["trtface", "cpp_plugins", "tests/stand_ins"]
    archive = subprocess.run(["git", "archive", COMMIT, *paths], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"needs commit {COMMIT} in the git history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    (tmp_path / "tests/__init__.py").touch()
    library = compile_for_host(tmp_path / "cpp_plugins/host_emulation.cpp", tmp_path, "-O2")
    before = python("-c", BUILD_AND_DETECT, library, GROUP, cwd=tmp_path)
    assert json.loads((tmp_path / "engine/manifest.json").read_text())["format"] == 1, before.stderr
    expected = json.loads(before.stdout)
    assert len(expected) >= GROUP_FACES - 2

    api, driver.library, driver.gpu.integrated = jetson("8.6.2"), CDLL(str(library)), 1
    monkeypatch.delattr(kernels, "find_nvcc")
    with Detector(tmp_path / "engine", backend="tensorrt") as detector:
        found = [*detector([GROUP] * 3), *(faces for _, faces in detector.stream(iter([cv2.imread(str(GROUP))] * 2)))]
    for faces in found:
        np.testing.assert_array_equal(faces.boxes, np.float32(expected))
    assert api.loads > 1  # its plan lends its profile to one context only
    assert driver.libcuda.launches
