"""The verdict on some rounds of timing. docs/latency.md gives the rules in words."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from trtface.constants import DEFAULT_TOLERANCE
from trtface.detections import Detections
from trtface.graph.comparison import difference
from trtface.latency.measurement import Measurement

ROUNDS_TO_FAIL = 3
_QUIET_SHARE = 0.25  # noise only adds time, so a round is judged by its quietest spells
_MOST_DRIFT = 0.5  # beyond this change in the control, it no longer predicts the detector's
_MOST_SPREAD = 0.15
# The share of a change in the control by which the detector's own change may differ. Few workloads feel a
# neighbour more than the control does, but many feel it much less.
_CLOSELY, _LOOSELY = 0.2, 0.7
_FACES_CHANGED, _FACES_CHANGED_IN_A_BUDGET = 0.05, 0.25


class Outcome(enum.IntEnum):
    """By exit status."""

    PASSED = 0
    FAILED = 1
    INCONCLUSIVE = 3


class Verdict(NamedTuple):
    outcome: Outcome
    reason: str

    def __str__(self) -> str:
        return f"{self.outcome.name.lower()}: {self.reason}"


class Speed(NamedTuple):
    """A round in its quiet spells."""

    call: float
    control: float
    ratio: float  # of the two, spell by spell
    spread: float  # of that ratio, between its quartiles

    @staticmethod
    def of(measurement: Measurement, controls: np.ndarray | None = None) -> "Speed":
        calls = np.array(measurement.blocks_ms)
        controls = np.array(measurement.reference_ms) if controls is None else controls
        quiet = np.argsort(calls * controls)[: max(round(_QUIET_SHARE * len(calls)), 4)]
        low, ratio, high = np.quantile(calls[quiet] / controls[quiet], (0.25, 0.5, 0.75)).tolist()
        return Speed(float(np.median(calls[quiet])), float(np.median(controls[quiet])), ratio, (high - low) / ratio)


@dataclass(frozen=True)
class Gate:
    baseline: Measurement | None = None
    budgets_ms: dict[str, float] = field(default_factory=dict)  # by percentile
    tolerance: float = DEFAULT_TOLERANCE

    def changed_faces(self, measurement: Measurement) -> Verdict | None:
        """Finding nothing is fast. No repeat can change this verdict."""
        if self.baseline is None:
            lacking = not any(measurement.faces)
            return Verdict(Outcome.FAILED, "no face was found, so the time proves nothing") if lacking else None
        pairs = zip(self.baseline.faces, measurement.faces, strict=False)
        changes = [difference(_detections(before), _detections(after), (0, 0)) for before, after in pairs]
        lost, gained = sum(len(each.lost) for each in changes), sum(len(each.gained) for each in changes)
        count = sum(map(len, self.baseline.faces))
        share = _FACES_CHANGED_IN_A_BUDGET if "budget_ms" in measurement.settings else _FACES_CHANGED
        if lost + gained > share * count or len(self.baseline.faces) != len(measurement.faces):
            return Verdict(Outcome.FAILED, f"the faces have changed: {lost} of {count} lost, and {gained} gained")
        return None

    def judge(self, rounds: Sequence[Measurement]) -> Verdict:
        """One good round passes, since noise makes nothing faster. Failing takes several that agree."""
        if changed := self.changed_faces(rounds[-1]):
            return changed
        verdicts = [self._judge_round(each) for each in rounds]
        if passed := [each for each in verdicts if each.outcome == Outcome.PASSED]:
            return passed[0]
        failed = [each for each in verdicts if each.outcome == Outcome.FAILED]
        if len(failed) >= ROUNDS_TO_FAIL:
            return Verdict(Outcome.FAILED, f"{failed[-1].reason}, in {len(failed)} of {len(rounds)} rounds")
        unsure = [each for each in verdicts if each.outcome == Outcome.INCONCLUSIVE]
        return unsure[-1] if unsure else Verdict(Outcome.INCONCLUSIVE, f"{failed[-1].reason}, but in too few rounds")

    def _judge_round(self, now: Measurement) -> Verdict:
        verdicts = [self._against_baseline(now, self.baseline)] if self.baseline else []
        verdicts += [_against_budget(now, name, budget) for name, budget in self.budgets_ms.items()]
        worst = next(each for each in (Outcome.FAILED, Outcome.INCONCLUSIVE, Outcome.PASSED) if each in dict(verdicts))
        if worst != Outcome.PASSED and now.sensors.throttled:
            return Verdict(Outcome.INCONCLUSIVE, "the board is throttled by heat")
        return Verdict(worst, "; ".join(reason for outcome, reason in verdicts if outcome == worst))

    def _against_baseline(self, now: Measurement, baseline: Measurement) -> Verdict:
        # Another version of the runtime changes the control network too, which leaves only the chores to go by.
        alike = now.settings.get("runtime") == baseline.settings.get("runtime")
        shares = {name: float(alike and (name == "network" or bool(now.device.gpu))) for name in baseline.stages_ms}
        share = sum(shares[name] * took for name, took in baseline.stages_ms.items()) / sum(baseline.stages_ms.values())
        speed, before = (Speed.of(each, _slowness(each, baseline, share)) for each in (now, baseline))
        raw, drift, relative = (speed[index] / before[index] - 1 for index in range(3))
        figures = (
            f"{speed.call:.3f} ms against {before.call:.3f} ({raw:+.1%}; {relative:+.1%} allowing for the machine)"
        )
        steady = abs(drift) <= _MOST_DRIFT and speed.spread <= _MOST_SPREAD
        doubt = abs(drift) * (_CLOSELY if alike and drift > 0 else _LOOSELY)
        if relative <= self.tolerance and (
            raw <= self.tolerance or (steady and relative + doubt / 2 <= self.tolerance)
        ):
            return Verdict(Outcome.PASSED, figures)
        if (relative - doubt - speed.spread / 4 > self.tolerance) if steady else (relative > 1 + abs(drift)):
            return Verdict(Outcome.FAILED, f"{figures}; {_grown_stage(now, baseline, shares)}")
        return Verdict(
            Outcome.INCONCLUSIVE,
            f"the machine is too noisy to tell: {figures}, with the control workload at {drift:+.0%} and a spread of "
            f"{speed.spread:.0%}",
        )


def is_steady(measurement: Measurement) -> bool:
    """Whether it is good enough for a baseline."""
    return Speed.of(measurement).spread <= _MOST_SPREAD and not measurement.sensors.throttled


def _against_budget(now: Measurement, name: str, budget: float) -> Verdict:
    if (took := now.latency_ms[name]) <= budget:
        return Verdict(Outcome.PASSED, f"{name} is {took:.3f} ms, within {budget:g}")
    # The machine's share: how much the control, which never changes, is slowed at that percentile.
    noise = np.percentile(now.reference_ms, int(name[1:])) / Speed.of(now).control
    if took / max(noise, 1) > budget and (noise < 1 + _MOST_SPREAD or Speed.of(now).call > budget):
        return Verdict(Outcome.FAILED, f"{name} is {took:.3f} ms, over {budget:g}")
    return Verdict(
        Outcome.INCONCLUSIVE, f"{name} is {took:.3f} ms, over {budget:g}, but the machine's noise may be why"
    )


def _slowness(measurement: Measurement, baseline: Measurement, network_share: float) -> np.ndarray:
    """Of the machine in each spell, against the baseline's, for work of which this share is a network."""
    network = np.divide(measurement.reference_ms, np.median(baseline.reference_ms))
    chores = np.divide(measurement.chores_ms, np.median(baseline.chores_ms))
    return np.asarray(network_share * network + (1 - network_share) * chores)


def _grown_stage(now: Measurement, baseline: Measurement, network_shares: dict[str, float]) -> str:
    growth = {
        name: took / np.median(_slowness(now, baseline, network_shares.get(name, 0))) - baseline.stages_ms.get(name, 0)
        for name, took in now.stages_ms.items()
    }
    name = max(growth, key=lambda each: growth[each])
    return f"the stage that grew is {name}, from {baseline.stages_ms.get(name, 0):.3f} to {now.stages_ms[name]:.3f} ms"


def _detections(rows: Sequence[Sequence[float]]) -> Detections:
    table = np.array(rows, np.float32).reshape(-1, 5)
    return Detections(table[:, :4], table[:, 4])
