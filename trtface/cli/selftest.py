"""`trtface selftest`. Each step runs in a child process, so a crash ends only that step, and the report shows it."""

import importlib
import json
import logging
import shlex
import tempfile
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import trtface
from trtface import files
from trtface.cli.main import main
from trtface.constants import BUNDLED_MODEL
from trtface.device.isolation import isolated
from trtface.errors import TrtfaceError

log = logging.getLogger("trtface")
_TITLE = "trtface selftest"


@dataclass(frozen=True)
class Step:
    name: str
    result: str  # "passed", "FAILED" or "skipped"
    output: str


class _Report:
    """Written again after each step, so that it outlasts a board that hangs or loses power."""

    def __init__(self, path: Path) -> None:
        if path.exists() and files.read_bytes(path, len(_TITLE)) != _TITLE.encode():
            raise TrtfaceError(f"{path} exists, and is not an earlier report.", "Choose another path with -o.")
        self._path = path
        self.steps: list[Step] = []
        self._write(finished=False)

    def command(self, *words: object) -> bool:
        arguments = list(map(str, words))
        return bool(self._attempt(f"trtface {shlex.join(arguments)}", lambda: main(arguments) == 0))

    def check(self, name: str, function: str, *arguments: object) -> Any:
        """Gives what the function returns, which is None if it fails."""

        def call() -> Any:
            try:  # imported in the child, because it loads the libraries that may crash
                return getattr(importlib.import_module("trtface.cli.selftest_checks"), function)(*arguments)
            except TrtfaceError as error:
                return print(f"error: {error}")

        return self._attempt(name, call)

    def skip(self, name: str, reason: str) -> None:
        self._add(Step(name, "skipped", reason))

    def finish(self) -> None:
        self._write(finished=True)

    def _attempt(self, name: str, call: Callable[[], Any]) -> Any:
        log.info(f"running  {name}")
        outcome = isolated(call)
        passed = outcome.value and not outcome.crash
        ending = f"\nThe process crashed: {outcome.crash}." if outcome.crash else ""
        self._add(Step(name, "passed" if passed else "FAILED", f"{outcome.printed.strip()}{ending}"))
        return outcome.value if passed else None

    def _add(self, step: Step) -> None:
        self.steps.append(step)
        log.info(f"{step.result:9}{step.name}" + ("" if step.result == "passed" else f"\n{step.output[-1000:]}"))
        self._write(finished=False)

    def _write(self, finished: bool) -> None:
        lines = [f"{_TITLE}, version {trtface.__version__}{'' if finished else ' (not finished)'}", ""]
        lines += [f"{step.result:9}{step.name}" for step in self.steps]
        lines += [f"\n=== {step.name}\n{step.output}" for step in self.steps]
        files.write_bytes(self._path, "\n".join([*lines, ""]).encode(errors="replace"))


def run(args: Namespace) -> int:
    if missing := [path for path in args.sources if not path.exists()]:
        raise TrtfaceError(f"{missing[0]} does not exist.", "Name photos, a folder of them, a video or a list.")
    report = _Report(args.output)
    with tempfile.TemporaryDirectory(prefix="trtface-") as folder:
        _run_steps(report, args, Path(folder))
    report.finish()
    failures = sum(step.result == "FAILED" for step in report.steps)
    log.info(f"Wrote {args.output}: {failures} of {len(report.steps)} steps failed. Attach it if you report a bug.")
    if args.json:
        print(json.dumps({"passed": not failures, "steps": list(map(asdict, report.steps))}))
    return int(failures > 0)


def _run_steps(report: _Report, args: Namespace, folder: Path) -> None:
    is_engine, device, ranges = Path(args.model).is_dir(), ("--device", args.device), None
    bench = partial(report.command, "bench", *args.sources, "--seconds", args.seconds, *device)
    report.command("doctor")
    if args.sources and not is_engine:
        path = folder / "ranges.json"
        ranges = path if report.command("calibrate", *args.sources, "--model", args.model, "-o", path) else None
    calib = ("--calib", ranges) if ranges else ()
    report.check("the CPU fallback finds FP32's faces", "cpu_fallback", args, ranges)
    bench("--model", args.model, *calib, "--backend", "cpu", "--sizes", "{}x{}".format(*args.sizes[0]))
    if not (gpu := report.check("the GPU and TensorRT start", "gpu_stack", args.device)):
        return report.skip("everything on the GPU", "The GPU or TensorRT does not start.")

    if not is_engine:
        builds = {precision: ["--precision", precision] for precision in args.precisions}
        if "int8" in builds and not ranges and args.model != BUNDLED_MODEL:
            report.skip("the INT8 engine", "It needs ranges. Name some photos to calibrate on.")
            del builds["int8"]
        if gpu["plugin"]:
            builds["plugin"] = ["--plugin"]
        else:
            report.skip("the plugin", "It needs TensorRT's headers, and TensorRT for RTX cannot use it.")
        for name, options in builds.items():
            if report.command("build-engine", args.model, *options, *calib, *device, "-o", folder / name):
                report.command("inspect", folder / name, *device)
                bench("--model", folder / name, "--backend", "tensorrt")
    if report.check("each frame size gives FP32's faces in a CUDA graph", "frame_sizes", args, ranges):
        sizes = ",".join("{}x{}".format(*size) for size in args.sizes)
        bench("--model", args.model, *calib, "--backend", "tensorrt", "--sizes", sizes)
    return None
