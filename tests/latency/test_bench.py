"""`trtface bench` and the pytest plugin. Time is simulated, so nothing here depends on this machine's speed."""

import json
import time
import zlib
from contextlib import nullcontext

import pytest

from tests.device.trees import ORIN_NANO, THERMAL, plant
from tests.support import GROUP_FACES, NO_FACE, PORTRAIT
from trtface.backends import cpu
from trtface.device.board import Board
from trtface.graph import runtimes
from trtface.graph.runtimes import native_runtime
from trtface.latency import control
from trtface.latency.timing import Subject, measure, read_photos

pytest_plugins = ["pytester"]
BENCH = ("bench", "--seconds", 0.1, "--threads", 1)


@pytest.fixture
def machine(monkeypatch):
    """Each piece of work takes its seconds times `speed`."""
    state = {"now": 0.0, "speed": 1, "network": 0.01, "postprocess": 0.001, "control": 0.01, "chores": 0.001}
    state["runtime"] = "Runtime 1"

    def timed(name, work=lambda: None):
        def run(*arguments):
            state["now"] += state[name] * state["speed"]
            return work(*arguments)

        return run

    def remembered(runtime, images):
        if (key := (images.shape, zlib.crc32(images.tobytes()))) not in outputs:
            outputs[key] = [each.copy() for each in network(runtime, images)]
        return outputs[key]

    # A benchmark repeats its input, and the real network would be most of these tests' time.
    network, outputs = native_runtime().__call__, {}
    monkeypatch.setattr(native_runtime(), "__call__", timed("network", remembered))
    monkeypatch.setattr(cpu, "postprocess", timed("postprocess", cpu.postprocess))
    monkeypatch.setattr(control, "on_cpu", lambda *_: nullcontext((timed("control"), state["runtime"])))
    monkeypatch.setattr(control, "chores", timed("chores"))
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


def test_a_slower_runtime_is_no_slower_machine(cli, machine, baseline):
    machine["runtime"] = "Runtime 2"
    assert cli(*BENCH, "--baseline", baseline).status == 0
    machine.update(network=0.012, control=0.012)
    result = cli(*BENCH, "--baseline", baseline)
    assert (result.status, "grew is network" in result.out) == (1, True)
    assert "runtime was Runtime 1, and is now Runtime 2" in result.err


@pytest.mark.parametrize("runtime", dict.fromkeys([native_runtime(), runtimes.OnnxRuntime]))
@pytest.mark.parametrize("int8", [False, True])
def test_the_control_runs_without_the_detectors_code(monkeypatch, runtime, int8):
    monkeypatch.setattr(runtimes, "native_runtime", lambda: runtime)
    monkeypatch.delattr(runtime, "__call__")
    with control.on_cpu((50, 70), int8, 1) as (network, library):
        assert len(network()) == 5
        assert library.startswith(runtime.name)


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
        (lambda text: text.replace('"threads": 1', '"threads": 1000000'), "damaged"),
        (lambda text: text.replace('"network": ', '"network": -'), "damaged"),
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


def test_a_pass_shows_its_numbers_in_the_summary_and_in_junit(pytester, machine):
    pytester.makepyfile("def test_faces(latency):\n    latency(max_p99=50, threads=1, seconds=0.1)")
    result = pytester.runpytest_inprocess("--junitxml", "report.xml")
    result.stdout.fnmatch_lines(["*trtface latency*", "*test_faces: p50 11.000 ms*passed: p99 is 11.000 ms, within 50"])
    assert '<property name="latency_p99_ms" value="11.0"' in (pytester.path / "report.xml").read_text()


def test_the_documented_example_skips_with_no_gpu(pytester):
    pytester.makepyfile("def test_faces(latency):\n    latency('{device}.json', backend='tensorrt', max_p99=5)")
    pytester.runpytest_inprocess("-rs").stdout.fnmatch_lines(["SKIPPED*tensorrt backend cannot run here*"])
    pytester.runpytest_inprocess("--strict-latency").assert_outcomes(failed=1)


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
