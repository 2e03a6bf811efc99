"""Times every feature through every interface, beside the peers. Run it when idle: `python -m tools.benchmark DATA`."""

import argparse
import tempfile
from pathlib import Path

import cv2

from tools.benchmark import accuracy, api, commands
from trtface.device.board import Board
from trtface.graph.model import Model

PARTS = ("peers", "vgg16", "sizes", "crowds", "start-up", "folders", "videos", "accuracy")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public data sets; see CONTRIBUTING.md")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    print(Board().processor)
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "peers": lambda: api.peers(args.data),
            "vgg16": api.vgg16,
            "sizes": lambda: api.sizes(args.data),
            "crowds": lambda: api.crowds(args.data),
            "start-up": lambda: commands.start_up(args.data, Path(folder)),
            "folders": lambda: commands.folders(args.data, Path(folder)),
            "videos": lambda: commands.videos(args.data, Path(folder)),
            "accuracy": lambda: accuracy.report(args.data, Model.load("slim")),
        }
        for name in args.only:
            for line in parts[name]():
                print(line, flush=True)


if __name__ == "__main__":
    main()
