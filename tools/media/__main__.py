"""Measures the figures of docs/hiding.md and docs/media.md: `python -m tools.media DATA`."""

import argparse
import logging
import tempfile
from pathlib import Path

from tools.media import costs, hiding
from trtface.constants import BUNDLED_MODEL
from trtface.device.board import Board

PARTS = {
    "photos": hiding.photos,
    "crowd": hiding.crowd,
    "engine": hiding.engine,
    "video": hiding.video,
    "styles": hiding.styles,
    "altered": hiding.altered,
    "speed": costs.speed,
    "folders": costs.folders,
    "live": costs.long_live_run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.media", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public data sets; see CONTRIBUTING.md")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default=BUNDLED_MODEL)
    parser.add_argument("--calib", type=Path, help="INT8 ranges for --model")
    parser.add_argument("--judge-calib", type=Path, help="INT8 ranges for the judge, for a quicker, rougher run")
    parser.add_argument("--deface", default="deface", help="the deface command to compare with")
    parser.add_argument("--picture", type=Path, help="where to save the styles side by side")
    args = parser.parse_args()
    logging.getLogger("trtface").setLevel(logging.ERROR)
    print(Board().processor)
    for name in args.only:
        with tempfile.TemporaryDirectory() as scratch:
            for line in PARTS[name](hiding.Trial(args, Path(scratch))):
                print(line, flush=True)


if __name__ == "__main__":
    main()
