"""Installs trtface on an emulated Jetson, and runs its CPU path there with some cores turned off.

It shows results and crashes, never times. It needs Debian's or Ubuntu's apt, and micromamba. Emulation is slow, so
give it a few small photos with many faces, and a video of a few frames.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from tools.emulated_board.board import JETPACKS, EmulatedBoard
from tools.emulated_board.checks import Checks

CHECKS = [name for name in vars(Checks) if not name.startswith("_")]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.emulated_board", description=__doc__)
    add = parser.add_argument
    add("photos", type=Path, help="a folder of photos, to calibrate on and to detect in")
    add("video", type=Path, help="a short video to detect in")
    add("--jetpack", choices=JETPACKS, default="6")
    add("--cores", type=cores, nargs="+", default=[(4, 6), (4, 8), (8, 12)], metavar="ONLINE/PRESENT")
    add("--size", default="640x480", metavar="WxH", help="what `calibrate` shrinks the photos to")
    add("--only", choices=CHECKS, nargs="+", default=CHECKS, help="export and detect need calibrate")
    add("--no-install", action="store_true", help="use the trtface that the last run installed")
    args = parser.parse_args()
    boards, failures = [EmulatedBoard(JETPACKS[args.jetpack], *each) for each in args.cores], 0
    if not args.no_install:
        boards[0].install()
    for board in boards:
        with tempfile.TemporaryDirectory() as folder:
            checks = Checks(board, args.photos, args.video, Path(folder), args.size)
            for name in (each for each in CHECKS if each in args.only):
                try:
                    verdict, found = "ok", getattr(checks, name)()
                except (AssertionError, RuntimeError) as error:
                    verdict, found, failures = "FAILED", error, failures + 1
                print(f"{verdict:8}{board.online}/{board.present} cores, {name}: {found}", flush=True)
    return int(failures > 0)


def cores(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)) or not 0 < int(match[1]) <= int(match[2]):
        raise ValueError(text)
    return int(match[1]), int(match[2])


if __name__ == "__main__":
    sys.exit(main())
