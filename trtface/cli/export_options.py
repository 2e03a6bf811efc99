"""The options of `export`."""

from argparse import ArgumentParser
from pathlib import Path

from trtface.cli import options
from trtface.constants import PRECISIONS


def add_export_options(parser: ArgumentParser) -> None:
    options.model(parser)
    options.output(parser, "the .onnx file to write", required=True)
    options.choice(parser, "--precision", PRECISIONS, "default: fp32; int8 is in the form for TensorRT 10 and later")
    parser.add_argument("--calib", type=Path, metavar="PHOTOS", help="for int8: as for build-engine")
