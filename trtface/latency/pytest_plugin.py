"""The `latency` fixture. pytest loads this in every project that has trtface, so it imports nothing heavy."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest

from trtface.constants import BUNDLED_MODEL, DEFAULT_BENCH_SECONDS, DEFAULT_TOLERANCE, PERCENTILES
from trtface.errors import GpuUnavailableError, TrtfaceError


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("trtface")
    group.addoption("--update-latency-baselines", action="store_true", help="save the baselines, and compare nothing")
    group.addoption(
        "--strict-latency", action="store_true", help="fail, and do not skip, with no GPU or too much noise"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "latency: times trtface on this device")


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """A pass shows its numbers too, so that a slow drift can be seen before it fails."""
    reports = [each for outcome in ("passed", "failed", "skipped") for each in terminalreporter.getreports(outcome)]
    lines = [
        f"{each.nodeid}: {text}"
        for each in reports
        for name, text in getattr(each, "user_properties", ())
        if name == "latency"
    ]
    if lines:
        terminalreporter.section("trtface latency")
        terminalreporter.write_line("\n".join(lines))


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
        strict = option("strict_latency") or option("strict", False)
        try:
            with subject.open() as detector:
                path = path and Path(str(path).replace("{device}", subject.device(detector).slug))
        except GpuUnavailableError as error:
            if strict:
                raise pytest.fail.Exception(str(error), pytrace=False) from None
            pytest.skip(error.cause)
        if path and option("update_latency_baselines"):
            measurement, verdict = runs.record(subject, path, seconds)
        elif path and not path.exists():
            pytest.fail(f"There is no baseline at {path}. Make it with --update-latency-baselines.", pytrace=False)
        else:
            gate = Gate(Measurement.load(path) if path else None, budgets, tolerance)
            measurement, verdict = runs.guard(subject, gate, seconds)
        # JUnit reports carry these properties.
        figures = ", ".join(f"{name} {took:.3f} ms" for name, took in measurement.latency_ms.items())
        request.node.user_properties += [(f"latency_{name}_ms", took) for name, took in measurement.latency_ms.items()]
        request.node.user_properties.append(("latency", f"{figures}; {verdict}"))
        if verdict.outcome == Outcome.INCONCLUSIVE and not strict:
            pytest.skip(f"latency {verdict}")
        if verdict.outcome != Outcome.PASSED:
            pytest.fail(f"latency {verdict}", pytrace=False)
        return measurement

    return check
