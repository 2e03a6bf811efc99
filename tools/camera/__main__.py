"""Measures the figures of docs/tracking.md: `python -m tools.camera FOLDER...`."""

import argparse
import logging
from pathlib import Path

import cv2

from tools.camera import costs, ids
from trtface import Detector
from trtface.constants import BUNDLED_MODEL
from trtface.device.board import Board

PARTS = ("ids", "following", "crowds", "zones")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.camera", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="where the clips are; docs/tracking.md names them")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default=BUNDLED_MODEL)
    args = parser.parse_args()
    clips = {path.name: path for folder in args.folders for path in folder.iterdir()}
    people = ids.labelled_people()
    if missing := {*people, "book.mkv", "crossing.mp4"} - clips.keys():
        parser.error(f"the folders lack {', '.join(sorted(missing))}")
    logging.getLogger("trtface").setLevel(logging.ERROR)
    cv2.setNumThreads(1)
    with Detector(args.model, backend="cpu", threads=1) as detector:
        print(Board().processor, detector.precision)
        parts = {
            "ids": (line for name, each in people.items() for line in ids.switches(detector, clips[name], each)),
            "following": (
                costs.following(detector, clips[name]) for name in ("book.mkv", "classroom.mp4", "corridor.mp4")
            ),
            "crowds": costs.crowds(),
            "zones": costs.zone_savings(args.model, clips["crossing.mp4"]),
        }
        for name in args.only:
            for line in parts[name]:
                print(line, flush=True)


if __name__ == "__main__":
    main()
