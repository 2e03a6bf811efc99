"""Rounds of timing until there is a verdict or a baseline: what the CLI and the pytest plugin both do."""

import logging
import os
from pathlib import Path

from trtface.errors import TrtfaceError
from trtface.latency.gate import Gate, Outcome, Speed, Verdict, is_steady
from trtface.latency.measurement import Measurement
from trtface.latency.timing import Subject, measure

_MOST_ROUNDS, _BASELINE_ROUNDS = 6, 6


def guard(subject: Subject, gate: Gate, seconds: float) -> tuple[Measurement, Verdict]:
    rounds: list[Measurement] = []
    while True:
        rounds.append(measure(subject, seconds, gate.baseline))
        if (verdict := gate.judge(rounds)).outcome != Outcome.INCONCLUSIVE or len(rounds) == _MOST_ROUNDS:
            break
    before, now = gate.baseline.settings if gate.baseline else rounds[-1].settings, rounds[-1].settings
    for name in sorted(name for name in before | now if before.get(name) != now.get(name)):
        logging.getLogger("trtface").warning(
            f"The baseline's {name} was {before.get(name)}, and is now {now.get(name)}."
        )
    return rounds[-1], verdict


def record(subject: Subject, path: Path, seconds: float) -> tuple[Measurement, Verdict]:
    """Save the quietest round, since a slower machine is allowed for more surely than a faster one."""
    rounds = [measure(subject, seconds) for _ in range(_BASELINE_ROUNDS)]
    if not any(rounds[0].faces):
        raise TrtfaceError("No face was found, so a baseline could not tell when faces are lost.", "Use other photos.")
    if not (steady := list(filter(is_steady, rounds))):
        return rounds[-1], Verdict(Outcome.INCONCLUSIVE, "the machine is too noisy or hot, so no baseline was saved")
    quietest = min(steady, key=lambda each: Speed.of(each).control)
    quietest.save(path)
    return quietest, Verdict(Outcome.PASSED, f"saved {path}")


def check_replaceable(path: Path, asked: bool) -> None:
    if os.path.exists(path) and not asked:
        raise TrtfaceError(f"{path} exists.", "Add --force to replace it, or choose another path.")
