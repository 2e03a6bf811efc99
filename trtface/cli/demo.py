"""`trtface demo`."""

from argparse import Namespace

from trtface.cli import detect
from trtface.constants import BUNDLED_PHOTO


def run(args: Namespace) -> int:
    args.sources = [BUNDLED_PHOTO]
    return detect.run(args)
