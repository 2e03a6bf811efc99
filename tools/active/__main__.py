"""Repeats the active-testing paper's experiments, and races the search. Run: `python -m tools.active DATA`."""

import argparse
from pathlib import Path

import cv2

from tools.active import experiments, footage, races
from tools.active.data import caltech
from tools.active.pictures import draw_search
from trtface import images
from trtface.backends.active.paper.fit import fit
from trtface.backends.active.paper.model import SearchModel
from trtface.constants import BUNDLED_SEARCH

PARTS = ("caltech", "sizes", "mitcmu", "pictures", "haar", "budgets", "video")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.active", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public data sets; see CONTRIBUTING.md")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--photo", type=Path, help="draw the search on this one, for faces from a sixth of its height")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/active"), help="the folder for the pictures")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    (fitted, measured), bundled = caltech(args.data), SearchModel.load(BUNDLED_SEARCH)
    own, _ = fit(fitted, bundled.cascade)
    photo = images.read_image(args.photo) if args.photo else measured[0].image
    parts = {
        "caltech": lambda: experiments.localisation(own, measured, args.output),
        "sizes": lambda: experiments.cost_against_size(own, measured[:50], args.output),
        "mitcmu": lambda: experiments.detection(bundled, args.data, args.output),
        "pictures": lambda: [f"drew {draw_search(bundled, photo, len(photo) / 6, args.output / 'search.jpg')} steps"],
        "haar": lambda: races.large_faces(measured),
        "budgets": lambda: races.budgets(args.data, args.output),
        "video": lambda: footage.fixed_camera(args.data, measured),
    }
    for name in args.only:
        for line in parts[name]():
            print(line, flush=True)


if __name__ == "__main__":
    main()
