"""How often the latency gate is right on this machine. Run: `python -m tools.gate_trial [BENCH OPTIONS]`."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

CONDITIONS = ("idle", "busy", "slowed")
# `trtface bench`, with a fixed amount of arithmetic added to post-processing.
_BENCH = """
import sys
from trtface.backends import cpu
from trtface.cli.main import main
plain, count = cpu.postprocess, int(sys.argv[1])
def slowed(*arguments):
    sum(range(count))
    return plain(*arguments)
cpu.postprocess = slowed if count else plain
sys.exit(main(["bench", "--json", *sys.argv[2:]]))
"""


def bench(added: int, *options: object) -> tuple[dict, float]:
    began, command = time.perf_counter(), [sys.executable, "-c", _BENCH, str(added), *map(str, options)]
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout), time.perf_counter() - began


def additions_in(milliseconds: float) -> int:
    took = []
    for _ in range(200):
        began = time.perf_counter()
        sum(range(30_000))
        took.append(time.perf_counter() - began)
    return round(30_000 * milliseconds / 1e3 / sorted(took)[50])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.gate_trial", description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    parser.add_argument("--record", type=Path, metavar="FILE", help="append each run's last round, as JSON lines")
    args, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        saved, _ = bench(0, "--save", baseline := Path(folder, "baseline.json"), *options)
        print(f"baseline: {saved['reason']}; p50 {saved['latency_ms']['p50']} ms", flush=True)
        added, lines = additions_in(0.15 * saved["latency_ms"]["p50"]), [saved | {"condition": "baseline"}]
        for condition in args.only:
            with ExitStack() as stack:
                if condition == "busy":
                    stack.callback(
                        stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill
                    )
                runs = [
                    bench(added * (condition == "slowed"), "--baseline", baseline, *options) for _ in range(args.runs)
                ]
            verdicts = Counter(
                each["verdict"] + " in postprocess" * ("is postprocess" in each["reason"]) for each, _ in runs
            )
            print(
                f"{condition}: {dict(verdicts)}; the longest run took {max(took for _, took in runs):.1f} s", flush=True
            )
            lines += [each | {"condition": condition} for each, _ in runs]
    if args.record:
        with args.record.open("a") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)


if __name__ == "__main__":
    main()
