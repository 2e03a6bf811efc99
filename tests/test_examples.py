import importlib.util
import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import GROUP, GROUP_FACES, NO_FACE, ROOT, lacking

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
