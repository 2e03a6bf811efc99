"""`trtface demo`."""

from argparse import Namespace

from trtface.cli import detect
from trtface.constants import BUNDLED_PHOTO, DEFAULT_RECONNECTS, DEFAULT_TIMEOUT


def run(args: Namespace) -> int:
    args.sources, args.csv, args.crops, args.blur, args.preview = [BUNDLED_PHOTO], None, None, False, False
    args.timeout, args.reconnects = DEFAULT_TIMEOUT, DEFAULT_RECONNECTS
    return detect.run(args)
