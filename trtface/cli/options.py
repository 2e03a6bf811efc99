"""The options that several commands share."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trtface import constants
from trtface.cli import values
from trtface.constants import BACKENDS, BUNDLED_MODEL, PRECISIONS, RANGE_METHODS

COUNT, INDEX = values.number(int, 1), values.number(int, 0)
SHARE, PIXELS = values.number(float, 0, 1), values.number(float, 0)
BATCH = values.number(int, 1, constants.LARGEST_BATCH)
MODEL_HELP = "slim (the default), a checkpoint, an ONNX file or an engine folder"
PHOTOS_HELP = "photos, folders, videos, or text files that list photos"


def detector(parser: ArgumentParser, title: str = "detector") -> None:
    group = parser.add_argument_group(title)
    add = group.add_argument
    add("--model", default=BUNDLED_MODEL, help=MODEL_HELP)
    choice(group, "--backend", BACKENDS, "where to run (default: tensorrt where it works, or else cpu)")
    choice(
        group, "--precision", ("auto", *PRECISIONS), "the number format (default: the fastest that the model supports)"
    )
    add(
        "--calib",
        type=Path,
        metavar="PHOTOS",
        help="for INT8: a file from `trtface calibrate`, or photos to calibrate on",
    )
    add(
        "--threshold",
        type=SHARE,
        metavar="X",
        help="the lowest score of a face (default: the model's own; 0.02 in eval)",
    )
    add(
        "--max-side",
        type=INDEX,
        metavar="N",
        help="shrink the long side to N pixels and run the network once; 0 does not shrink",
    )
    add("--min-face", type=PIXELS, metavar="PIXELS", help="the smallest face wanted; raising it saves time")
    add("--max-face", type=PIXELS, metavar="PIXELS", help="the largest face wanted")
    add(
        "--nms-iou",
        type=SHARE,
        metavar="X",
        help="of two boxes that overlap by more than this IoU, the weaker is dropped",
    )
    add(
        "--max-faces",
        type=COUNT,
        default=constants.DEFAULT_MAX_FACES,
        metavar="N",
        help="keep only the best N faces (default: %(default)s)",
    )
    add("--multi-scale", action="store_true", help="also search mirrored, halved and enlarged copies, which is slow")
    add("--threads", type=COUNT, metavar="N", help="CPU threads (default: all)")
    add("--device", type=INDEX, default=0, metavar="N", help="the number of the GPU to use (default: 0)")
    add("--batch", type=BATCH, default=1, metavar="N", help="the most frames that the GPU takes at once")
    add(
        "--budget-ms",
        type=values.number(float, 0.01),
        metavar="MS",
        help="stop after this time for each frame, with the faces found so far",
    )
    choice(group, "--oracle", constants.ORACLES, "what confirms a face in the active search; cascade runs no network")
    add("--search-model", type=Path, metavar="FILE", help="a file from `trtface fit-search`, for the active search")


def zones(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--zone",
        type=values.zone,
        action="append",
        dest="zones",
        metavar="X1,Y1,X2,Y2",
        help="report only faces whose centre is in this rectangle, or with more pairs this polygon; may be repeated",
    )


def calibration(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--size",
        type=values.size,
        default=constants.DEFAULT_SIZE,
        metavar="WxH",
        help="the size of the engine's input (default: 640x480)",
    )
    choice(
        parser,
        "--method",
        RANGE_METHODS,
        "how INT8 ranges are chosen (default: the first method that passes the check against FP32)",
        default=None,
    )
    add(
        "--max-photos",
        type=COUNT,
        default=constants.DEFAULT_CALIBRATION_PHOTOS,
        metavar="N",
        help="calibrate on at most N photos or frames, evenly spread (default: %(default)s)",
    )
    add(
        "--max-loss",
        type=SHARE,
        default=constants.DEFAULT_MAX_LOSS,
        metavar="X",
        help="the share of FP32's faces that may be clearly lost or gained (default: %(default)s)",
    )
    add("--unchecked", action="store_true", help="skip the check against FP32")


def labels(parser: ArgumentParser) -> None:
    parser.add_argument("--images", type=Path, metavar="DIR", help="the photos' folder, if it is not beside the labels")
    parser.add_argument(
        "--classes", type=values.names, metavar="A,B", help="which classes are faces, if there are several"
    )


def model(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", default=BUNDLED_MODEL, metavar="MODEL", help=MODEL_HELP)


def output(parser: ArgumentParser, text: str, **settings: Any) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help=text, **settings)


def json(parser: ArgumentParser, text: str) -> None:
    parser.add_argument("--json", action="store_true", help=text)


def choice(parser: Any, flag: str, choices: Sequence[str], text: str | None, **settings: Any) -> None:
    settings.setdefault("default", choices[0])
    parser.add_argument(flag, type=values.one_of(*choices), metavar=f"{{{','.join(choices)}}}", help=text, **settings)
