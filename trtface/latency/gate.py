"""The verdict on some rounds of timing. docs/latency.md gives the rules in words."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from trtface.constants import DEFAULT_TOLERANCE
from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.latency.measurement import Device, Measurement
from trtface.measure.compare import difference

ROUNDS_TO_FAIL = 3
_QUIET_SHARE = 0.1  # noise only adds time, so a round is judged by its quietest spells
_MOST_DRIFT = 0.35  # beyond this change in the reference, it no longer predicts the detector's
_MOST_SPREAD = 0.15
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
    reference: float
    ratio: float  # of the two, spell by spell
    spread: float  # of that ratio, between its quartiles

    @staticmethod
    def of(measurement: Measurement) -> "Speed":
        calls, references = np.array(measurement.blocks_ms), np.array(measurement.reference_ms)
        quiet = np.argsort(calls * references)[: max(round(_QUIET_SHARE * len(calls)), 4)]
        low, ratio, high = np.quantile(calls[quiet] / references[quiet], (0.25, 0.5, 0.75)).tolist()
        return Speed(float(np.median(calls[quiet])), float(np.median(references[quiet])), ratio, (high - low) / ratio)


@dataclass(frozen=True)
class Gate:
    baseline: Measurement | None = None
    budgets_ms: dict[str, float] = field(default_factory=dict)  # by percentile
    tolerance: float = DEFAULT_TOLERANCE

    def require_comparable(self, device: Device, sizes: tuple[tuple[int, int], ...]) -> None:
        if self.baseline and self.baseline.device != device:
            raise TrtfaceError(
                f"The baseline is from another device or power mode: {self.baseline.device}. This is {device}. "
                "Use that one, or save a baseline here under another name."
            )
        if self.baseline and self.baseline.sizes != sizes:
            raise TrtfaceError(
                f"The baseline was timed on other photos or sizes ({self.baseline.settings.get('size')}). "
                "Give the same ones, or save a new baseline."
            )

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
        speed, before = Speed.of(now), Speed.of(baseline)
        raw, drift, relative = (speed[index] / before[index] - 1 for index in range(3))
        figures = (
            f"{speed.call:.3f} ms against {before.call:.3f} ({raw:+.1%}; {relative:+.1%} allowing for the machine)"
        )
        steady = abs(drift) <= _MOST_DRIFT and speed.spread <= _MOST_SPREAD
        # A busy cache slows the detector more than the reference, so noise counts against failing alone.
        doubt = 0.6 * abs(drift) + speed.spread / 2
        if relative <= self.tolerance and (steady or raw <= self.tolerance):
            return Verdict(Outcome.PASSED, figures)
        if (relative - doubt > self.tolerance and raw > self.tolerance / 2) if steady else (relative > 1 + abs(drift)):
            return Verdict(Outcome.FAILED, f"{figures}; {_grown_stage(now, baseline)}")
        return Verdict(
            Outcome.INCONCLUSIVE,
            f"the machine is too noisy to tell: {figures}, with the reference workload at {drift:+.0%} and a spread of "
            f"{speed.spread:.0%}",
        )


def is_steady(measurement: Measurement) -> bool:
    """Whether it is good enough for a baseline."""
    return Speed.of(measurement).spread <= _MOST_SPREAD and not measurement.sensors.throttled


def _against_budget(now: Measurement, name: str, budget: float) -> Verdict:
    if (took := now.latency_ms[name]) <= budget:
        return Verdict(Outcome.PASSED, f"{name} is {took:.3f} ms, within {budget:g}")
    # The machine's share: how much the reference, which never changes, is slowed at that percentile.
    noise = np.percentile(now.reference_ms, int(name[1:])) / Speed.of(now).reference
    if took / max(noise, 1) > budget and (noise < 1 + _MOST_SPREAD or Speed.of(now).call > budget):
        return Verdict(Outcome.FAILED, f"{name} is {took:.3f} ms, over {budget:g}")
    return Verdict(
        Outcome.INCONCLUSIVE, f"{name} is {took:.3f} ms, over {budget:g}, but the machine's noise may be why"
    )


def _grown_stage(now: Measurement, baseline: Measurement) -> str:
    machine = float(np.median(now.reference_ms) / np.median(baseline.reference_ms))
    growth = {name: took / machine - baseline.stages_ms.get(name, 0) for name, took in now.stages_ms.items()}
    name = max(growth, key=lambda each: growth[each])
    return f"the stage that grew is {name}, from {baseline.stages_ms.get(name, 0):.3f} to {now.stages_ms[name]:.3f} ms"


def _detections(rows: Sequence[Sequence[float]]) -> Detections:
    table = np.array(rows, np.float32).reshape(-1, 5)
    return Detections(table[:, :4], table[:, 4])
