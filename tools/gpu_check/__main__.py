"""Checks trtface on a real GPU. Run it from the checkout: `python -m tools.gpu_check`."""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.gpu_check import kernels
from tools.gpu_check.log import CheckLog
from tools.gpu_check.runtime import RuntimeCheck
from trtface import TrtfaceError
from trtface.engine.gpu import Gpu
from trtface.engine.kernels import compile_kernels

WHEELS = Path("wheels")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.gpu_check", description=__doc__)
    parser.add_argument("--kernels-only", action="store_true", help="only compare the kernels with their twin")
    parser.add_argument("--repeats", type=int, default=300, help="samples for each timing")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as site:
        if importlib.util.find_spec("pycuda") is None and any(WHEELS.glob("pycuda-*.whl")):
            _install_carried_pycuda(site)
        gpu, log = Gpu(), CheckLog(args.repeats)
        print(gpu)
        compiled = compile_kernels(gpu.compute_capability)
        kernels.compare(gpu, compiled, log)
        if not args.kernels_only:
            kernels.time(gpu, compiled, log)
            runtime = RuntimeCheck(gpu, compiled, log)
            runtime.outside_the_network()
            runtime.against_the_cpu()
            kernels.sanitise(log)
    for what in log.not_checked:
        print(f"NOT CHECKED  {what}")
    print(f"{len(log.failed)} failed")
    return int(bool(log.failed))


def _install_carried_pycuda(site: str) -> None:
    """Into a folder of its own, for this process and those that compute-sanitizer starts."""
    options = ["--quiet", "--no-index", "--no-deps", "--find-links", str(WHEELS), "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, "pycuda"], check=True)
    sys.path.insert(0, site)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (site, os.environ.get("PYTHONPATH"))))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TrtfaceError as error:
        sys.exit(f"error: {error}")
