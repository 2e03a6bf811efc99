"""Opt-in: `pytest -m latency`. Add `--update-latency-baselines` on a device that has none in engines/."""

import pytest

pytestmark = pytest.mark.latency


@pytest.fixture
def _no_real_gpu_or_cache():
    """These do run on the GPU, where there is one."""


def test_the_default_detector(latency):
    latency("../../engines/{device}.default.json", threads=1)


def test_the_active_search(latency):
    latency("../../engines/{device}.active.json", backend="active", size=(1280, 720))
