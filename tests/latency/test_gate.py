"""The gate's logic, on rounds that tools/gate_trial.py recorded on a two-core machine."""

import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trtface.latency.gate import Gate, Outcome
from trtface.latency.measurement import Measurement, Sensors

ROUNDS = {}
for line in map(json.loads, Path(__file__).with_name("recorded.jsonl").read_text().splitlines()):
    del line["format"]
    ROUNDS.setdefault(line.pop("condition"), []).append(msgspec.convert(line, Measurement))
(BASELINE,) = ROUNDS["baseline"]
GATE = Gate(BASELINE)


def scaled(measurement, calls, reference=1):
    blocks, references = np.multiply(measurement.blocks_ms, calls), np.multiply(measurement.reference_ms, reference)
    chores = np.multiply(measurement.chores_ms, reference)
    return replace(measurement, blocks_ms=tuple(blocks), reference_ms=tuple(references), chores_ms=tuple(chores))


def test_unchanged_code_passes_in_one_round():
    assert [GATE.judge([each]).outcome for each in ROUNDS["idle"]] == [Outcome.PASSED] * 4


def test_a_busy_core_is_inconclusive():
    assert GATE.judge(ROUNDS["busy"]).outcome == Outcome.INCONCLUSIVE


@pytest.mark.parametrize("stage", ["postprocess", "network"])
def test_added_work_fails_in_three_rounds_and_its_stage_is_named(stage):
    assert len(ROUNDS[stage]) >= 3
    for rounds in combinations(ROUNDS[stage], 3):
        assert GATE.judge(rounds[:2]).outcome == Outcome.INCONCLUSIVE
        outcome, reason = GATE.judge(rounds)
        assert (outcome, f"grew is {stage}" in reason) == (Outcome.FAILED, True)


def test_a_throttled_board_cannot_fail():
    hot = [replace(each, sensors=Sensors(throttled=True)) for each in ROUNDS["network"]]
    assert GATE.judge(hot) == (Outcome.INCONCLUSIVE, "the board is throttled by heat")


def test_a_faster_machine_does_not_hide_slower_code():
    assert GATE.judge([scaled(each, 0.85, 0.85) for each in ROUNDS["network"]]).outcome != Outcome.PASSED


def test_a_baseline_from_a_noisy_spell_does_not_fail_code_that_feels_noise_less():
    gate = Gate(scaled(BASELINE, 1.1, 1.3))
    assert gate.judge(ROUNDS["idle"]).outcome != Outcome.FAILED


def test_even_a_busy_machine_shows_a_gross_slowdown():
    assert GATE.judge([scaled(each, 3) for each in ROUNDS["busy"]]).outcome == Outcome.FAILED


@given(st.floats(0.5, 4), st.floats(0, 0.7), st.integers(0, 99))
def test_no_slow_machine_and_no_bursts_of_noise_fail_unchanged_code(speed, share, seed):
    rng = np.random.default_rng(seed)

    def bursts(count):
        return speed * np.where(rng.random(count) < share, rng.uniform(1, 3, count), 1)

    rounds = [scaled(each, bursts(len(each.blocks_ms)), bursts(len(each.blocks_ms))) for each in ROUNDS["idle"]]
    assert GATE.judge(rounds).outcome != Outcome.FAILED


@pytest.mark.parametrize(
    "faces", [(), BASELINE.faces[0][:2], (*BASELINE.faces[0], (1, 1, 20, 20, 0.9), (1, 31, 20, 50, 0.9))]
)
def test_other_faces_fail_at_once(faces):
    assert GATE.judge([replace(BASELINE, faces=(faces,))]).outcome == Outcome.FAILED
