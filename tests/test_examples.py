import importlib.util
import json
import os
import shutil
import subprocess
import sys

import cv2
import onnx
import pytest

from tests.support import GROUP, GROUP_FACES, NO_FACE, PORTRAIT, ROOT, lacking, python

# Ray can probe cloud metadata addresses as it starts, so it gets a network of its own, with loopback alone.
OFFLINE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_the_ray_data_example(tmp_path):
    if importlib.util.find_spec("ray") is None:
        lacking("Ray")
    if not shutil.which("unshare") or subprocess.run([*OFFLINE, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs `unshare` and `ip`, and leave to make a network namespace")
    (photos := tmp_path / "photos").mkdir()
    for path in (GROUP, NO_FACE):
        shutil.copy(path, photos)
    (photos / "bad.jpg").write_text("oops")
    command = [*OFFLINE, sys.executable, ROOT / "examples/ray_data.py", photos, tmp_path / "out"]
    alone = os.environ | {"RAY_ADDRESS": "local", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    result = subprocess.run(command, env=alone, capture_output=True, text=True, timeout=200, check=False)
    assert result.returncode == 0, result.stderr[-3000:]
    rows = [json.loads(line) for path in (tmp_path / "out").iterdir() for line in path.read_text().splitlines()]
    assert sorted((len(row["boxes"]), bool(row["error"])) for row in rows) == [
        (0, False),
        (0, True),
        (GROUP_FACES, False),
    ]


def test_the_recognition_example(clip, tmp_path):
    """The stand-in's embedding is a thumbnail, which matches only if both faces were aligned alike."""
    thumbnail = """<ir_version: 8, opset_import: ["": 13]> thumbnail (float[1, 3, 112, 112] x) => (float[1, 192] y) {
        small = AveragePool <kernel_shape = [14, 14], strides = [14, 14]> (x)
        y = Flatten (small)
    }"""
    onnx.save(onnx.parser.parse_model(thumbnail), recogniser := tmp_path / "recogniser.onnx")
    (known := tmp_path / "known").mkdir()
    leaning = cv2.warpAffine(cv2.imread(str(PORTRAIT)), cv2.getRotationMatrix2D((225, 120), 15, 1.2), (512, 512))
    cv2.imwrite(str(known / "astronaut.jpg"), leaning)
    shutil.copy(GROUP, known / "another.jpg")
    result = python(ROOT / "examples/recognise.py", recogniser, known, clip)
    assert result.stdout.startswith("Track 0 is astronaut"), result.stdout + result.stderr
