"""Repeats the active-testing paper's experiments, and races the search. Run: `python -m tools.active DATA`."""

import argparse
import time
from functools import cache
from pathlib import Path

import cv2

from tools.active import experiments, footage, races
from tools.active.data import caltech
from tools.active.pictures import draw_search
from tools.active.watching import draw_default_search
from trtface import images
from trtface.backends.active.paper.fit import fit
from trtface.backends.active.paper.model import SearchModel
from trtface.constants import BUNDLED_PHOTO, BUNDLED_SEARCH

PARTS = ("caltech", "sizes", "mitcmu", "pictures", "haar", "budgets", "crowd", "video", "watch")
_CLIPS = ("aisle.mp4", "classroom.mp4", "walking.mp4", "book.mkv", "thanks.mkv")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.active", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public data sets; see CONTRIBUTING.md")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--photo", type=Path, help="draw the search on this one, for faces from a sixth of its height")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/active"), help="the folder for the pictures")
    parser.add_argument("--model", default="slim", help="for the parts budgets, crowd, video and watch")
    parser.add_argument("--clips", nargs="+", type=Path, default=[], help="more videos from fixed cameras")
    parser.add_argument(
        "--watch", type=Path, default=BUNDLED_PHOTO, help="draw the default search on this photo or video"
    )
    parser.add_argument("--cpu-clock", action="store_true", help="on a busy machine, count only this thread's time")
    args = parser.parse_args()
    if args.cpu_clock:
        time.perf_counter = time.thread_time
    cv2.setNumThreads(1)
    (fitted, measured), bundled = caltech(args.data), SearchModel.load(BUNDLED_SEARCH)
    own = cache(lambda: fit(fitted, bundled.cascade)[0])
    clips = [*args.clips, *(args.data / "video" / name for name in _CLIPS)]
    photo = images.read_image(args.photo) if args.photo else measured[0].image
    parts = {
        "caltech": lambda: experiments.localisation(own(), measured, args.output),
        "sizes": lambda: experiments.cost_against_size(own(), measured[:50], args.output),
        "mitcmu": lambda: experiments.detection(bundled, args.data, args.output),
        "pictures": lambda: [f"drew {draw_search(bundled, photo, len(photo) / 6, args.output / 'search.jpg')} steps"],
        "haar": lambda: races.large_faces(measured),
        "budgets": lambda: races.budgets(args.data, args.output, args.model),
        "crowd": lambda: races.crowd(args.model),
        "video": lambda: footage.fixed_camera(clips, args.model),
        "watch": lambda: [f"drew {draw_default_search(args.watch, args.output / 'watch.jpg', args.model)} questions"],
    }
    for name in args.only:
        for line in parts[name]():
            print(line, flush=True)


if __name__ == "__main__":
    main()
