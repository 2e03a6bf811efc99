"""The `latency` fixture. pytest loads this in every project that has trtface, so it imports nothing heavy."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest

from trtface.constants import BUNDLED_MODEL, DEFAULT_BENCH_SECONDS, DEFAULT_TOLERANCE, PERCENTILES
from trtface.errors import TrtfaceError


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("trtface")
    group.addoption("--update-latency-baselines", action="store_true", help="save the baselines, and compare nothing")
    group.addoption("--strict-latency", action="store_true", help="fail, and do not skip, when it is too noisy to tell")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "latency: times trtface on this device")


@pytest.fixture
def latency(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """Guards a detector's latency, as `trtface bench` does. Paths are taken from the test file's folder."""

    def check(
        baseline: str | Path | None = None,
        photos: str | Path | Sequence[str | Path] = (),
        *,
        size: tuple[int, int] | None = None,
        model: str | Path = BUNDLED_MODEL,
        seconds: float = DEFAULT_BENCH_SECONDS,
        tolerance: float = DEFAULT_TOLERANCE,
        **keywords: Any,
    ) -> Any:
        __tracebackhide__ = True
        from trtface.backends.choice import load_model
        from trtface.latency import runs
        from trtface.latency.gate import Gate, Outcome
        from trtface.latency.measurement import Measurement
        from trtface.latency.timing import Subject, read_photos

        here, option = request.path.parent, request.config.getoption
        budgets = {name: keywords.pop(f"max_{name}") for name in PERCENTILES if f"max_{name}" in keywords}
        if baseline is None and not budgets:
            raise TrtfaceError("There is nothing to check against.", "Give a baseline's path, or max_p99.")
        sources = [here / each for each in ([photos] if isinstance(photos, str | Path) else photos)]
        subject = Subject(
            load_model(model if model == BUNDLED_MODEL else here / model), read_photos(sources, size), keywords
        )
        path = None if baseline is None else here / baseline
        if path and "{device}" in str(path):
            with subject.open() as detector:
                path = Path(str(path).replace("{device}", subject.device(detector).slug))
        if path and option("update_latency_baselines"):
            measurement, verdict = runs.record(subject, path, seconds)
        elif path and not path.exists():
            pytest.fail(f"There is no baseline at {path}. Make it with --update-latency-baselines.", pytrace=False)
        else:
            gate = Gate(Measurement.load(path) if path else None, budgets, tolerance)
            measurement, verdict = runs.guard(subject, gate, seconds)
        if verdict.outcome == Outcome.INCONCLUSIVE and not (option("strict_latency") or option("strict", False)):
            pytest.skip(f"latency {verdict}")
        if verdict.outcome != Outcome.PASSED:
            pytest.fail(f"latency {verdict}", pytrace=False)
        return measurement

    return check
