"""`trtface demo`."""

from argparse import Namespace

from trtface.cli import detect
from trtface.cli.parser import parse
from trtface.constants import BUNDLED_PHOTO


def run(args: Namespace) -> int:
    return detect.run(Namespace(**vars(parse(["detect", str(BUNDLED_PHOTO)])) | vars(args)))
