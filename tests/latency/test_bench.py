"""`trtface bench` and the pytest plugin. Time is simulated, so nothing here depends on this machine's speed."""

import json
import time

import pytest

from tests.device.trees import ORIN_NANO, THERMAL, plant
from tests.support import GROUP_FACES, NO_FACE, PORTRAIT
from trtface.backends import cpu
from trtface.device.board import Board
from trtface.graph.runtimes import native_runtime
from trtface.latency.timing import Subject, measure, read_photos

pytest_plugins = ["pytester"]
BENCH = ("bench", "--seconds", 0.1, "--threads", 1)


@pytest.fixture
def machine(monkeypatch):
    """A network takes 10 ms times `speed`, and post-processing takes `postprocess`."""
    state, runtime, postprocess = {"now": 0.0, "speed": 1, "postprocess": 0.001}, native_runtime(), cpu.postprocess
    run = runtime.__call__

    def network(self, images):
        state["now"] += 0.01 * state["speed"]
        return run(self, images)

    def slowed(*arguments):
        state["now"] += state["postprocess"] * state["speed"]
        return postprocess(*arguments)

    monkeypatch.setattr(runtime, "__call__", network)
    monkeypatch.setattr(cpu, "postprocess", slowed)
    monkeypatch.setattr(time, "perf_counter", lambda: state["now"])
    return state


@pytest.fixture
def baseline(cli, machine, tmp_path):
    assert cli(*BENCH, "--save", tmp_path / "base.json").status == 0
    return tmp_path / "base.json"


def test_a_sweep_as_json_and_a_plot(cli, machine, tmp_path):
    result = cli(*BENCH, PORTRAIT, "--sizes", "320x240,640x480", "--batches", "1,2", "--json", "-o", tmp_path / "a.png")
    lines = list(map(json.loads, result.out.splitlines()))
    assert [(line["settings"]["size"], line["latency_ms"]["p99"]) for line in lines] == [
        (size, pytest.approx(took)) for size in ("320x240", "640x480") for took in (11, 22)
    ]
    assert (lines[0]["stages_ms"]["network"], lines[1]["frames_a_second"]) == pytest.approx((10, 90.909), abs=0.01)
    assert (tmp_path / "a.png").stat().st_size > 5000


def test_the_gate_passes_fails_and_abstains(cli, machine, baseline):
    gate = (*BENCH, "--baseline", baseline)
    assert cli(*gate).status == 0
    machine["speed"] = 1.12  # the machine, and not the code
    assert cli(*gate).status == 0
    machine["speed"] = 1.6
    assert (cli(*gate).status, cli(*gate, "--strict").status) == (3, 1)
    machine.update(speed=1, postprocess=0.0027)
    result = cli(*gate)
    assert result.status == 1
    assert "the stage that grew is postprocess" in result.out


def test_finding_nothing_fails(cli, baseline, tmp_path):
    result = cli(*BENCH, "--baseline", baseline, "--threshold", 0.99)
    assert result.status == 1
    assert f"{GROUP_FACES} of {GROUP_FACES} lost" in result.out
    assert "threshold was None, and is now 0.99" in result.err
    assert "No face was found" in cli(*BENCH, NO_FACE, "--save", tmp_path / "empty.json").err


def test_an_absolute_budget(cli, machine):
    assert [cli(*BENCH, "--max-p99", budget).status for budget in (11.5, 10.5)] == [0, 1]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda text: text[:-99], "damaged"),
        (lambda text: text.replace('"blocks_ms": [', '"blocks_ms": [1, '), "damaged"),
        (lambda text: text.replace('"p50": ', '"p50": -'), "damaged"),
        (lambda text: text.replace('"format": 1', '"format": 9'), "format version 9"),
        (lambda text: text.replace('"cores": ', '"cores": 1'), "another device"),
        (lambda text: text.replace('"power_mode": null', '"power_mode": "15W"'), "power mode 15W"),
    ],
)
def test_a_bad_baseline_is_refused_and_kept(cli, baseline, edit, reason):
    baseline.write_text(text := edit(baseline.read_text()))
    result = cli(*BENCH, "--baseline", baseline)
    assert result.status == 1
    assert reason in result.err
    assert "--force" in cli(*BENCH, "--save", baseline).err
    assert baseline.read_text() == text


def test_a_jetsons_sensors_and_the_gpus_stages(jetson, model, tmp_path):
    jetson()
    board = Board(plant(tmp_path, ORIN_NANO | {f"{THERMAL}/cooling_device0/cur_state": "1"}))
    found = measure(Subject(model, read_photos([PORTRAIT], (256, 256)), {"precision": "fp32"}, board), 0.01, None)
    assert {"upload", "letterbox", "network", "postprocess", "download"} <= found.stages_ms.keys()
    assert (found.device.power_mode, found.sensors.gpu_mhz, found.sensors.throttled) == ("15W", 408, True)
    assert found.sensors.millijoules_a_frame == pytest.approx(6000 / found.frames_a_second, rel=0.01)
    assert "Orin" in found.device.gpu


def test_the_pytest_plugin(pytester, machine):
    pytester.makepyfile("def test_faces(latency):\n    latency('{device}.json', threads=1, seconds=0.1)")

    def outcome(*options):
        return {
            name: len(each)
            for name, each in zip("psf", pytester.inline_run(*options).listoutcomes(), strict=True)
            if each
        }

    assert [outcome(), outcome("--update-latency-baselines"), outcome()] == [{"f": 1}, {"p": 1}, {"p": 1}]
    assert "cores" in next(pytester.path.glob("*.json")).name
    machine["speed"] = 1.6
    assert [outcome(), outcome("--strict-latency")] == [{"s": 1}, {"f": 1}]
    machine.update(speed=1, postprocess=0.003)
    assert outcome() == {"f": 1}
