"""How often the latency gate is right on this machine. Run: `python -m tools.gate_trial [BENCH OPTIONS]`."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import timeit
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from trtface.latency.gate import Speed
from trtface.latency.measurement import Measurement

STAGES = ("postprocess", "network")  # as conditions: that stage does more work
CONDITIONS = ("idle", "busy", *STAGES)
_ADDED_SHARE = 0.15
# `trtface bench`, with a fixed amount of arithmetic added to a stage.
_BENCH = """
import sys
from trtface.backends import cpu
from trtface.cli.main import main
stages = {"postprocess": (cpu, "postprocess"), "network": (cpu.native_runtime(), "__call__")}
if stage := stages.get(sys.argv[1]):
    plain, count = getattr(*stage), int(sys.argv[2])
    setattr(*stage, lambda *arguments: (sum(range(count)), plain(*arguments))[1])
sys.exit(main(["bench", "--json", *sys.argv[3:]]))
"""


def bench(condition: str, added: int, *options: object) -> tuple[dict, float]:
    began, command = time.perf_counter(), [sys.executable, "-c", _BENCH, *map(str, (condition, added, *options))]
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout), time.perf_counter() - began


def additions_in(milliseconds: float) -> int:
    took = sorted(timeit.repeat(lambda: sum(range(30_000)), number=1, repeat=2000))
    return round(30_000 * milliseconds / 1e3 / took[len(took) // 10])


def summary(run: dict) -> str:
    return run["verdict"] + "".join(f" in {stage}" for stage in STAGES if f"grew is {stage}" in run["reason"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.gate_trial", description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    parser.add_argument("--record", type=Path, metavar="FILE", help="append each run's last round, as JSON lines")
    args, options = parser.parse_known_args()

    def record(run: dict, condition: str) -> None:
        if args.record:
            with args.record.open("a") as file:
                print(json.dumps(run | {"condition": condition}), file=file)

    with tempfile.TemporaryDirectory() as folder:
        saved, _ = bench("idle", 0, "--save", baseline := Path(folder, "baseline.json"), *options)
        record(saved, "baseline")
        quiet = Speed.of(Measurement.load(baseline)).call
        added = additions_in(_ADDED_SHARE * quiet)
        print(f"baseline: {quiet:.3f} ms in its quiet spells", flush=True)
        for condition in args.only:
            verdicts, longest = Counter(), 0.0
            with ExitStack() as stack:
                if condition == "busy":
                    spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
                    stack.callback(spinner.kill)
                for _ in range(args.runs):
                    run, took = bench(condition, added, "--baseline", baseline, *options)
                    record(run, condition)
                    verdicts[summary(run)] += 1
                    longest = max(longest, took)
            print(f"{condition}: {dict(verdicts)}; the longest run took {longest:.1f} s", flush=True)


if __name__ == "__main__":
    main()
