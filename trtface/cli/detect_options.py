"""The options of `trtface detect`."""

from argparse import ArgumentParser
from pathlib import Path

from trtface import constants
from trtface.cli import options, values
from trtface.cli.options import INDEX


def add_detect_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    kinds = "a photo, folder or video; a camera's number or device; rtsp://..., csi://0 or a GStreamer pipeline"
    add("sources", nargs="+", metavar="SOURCE", help=kinds)
    options.output(parser, "draw the faces into this image or video, or for several sources into this folder")
    options.json(parser, "print one line of JSON a frame")
    add("--csv", type=Path, metavar="FILE", help="write a row for each face")
    add("--crops", type=Path, metavar="DIR", help="write each face as a picture")
    add("--blur", action="store_true", help="hide the faces, and do not draw them; lowers the threshold to 0.2")
    add("--preview", action="store_true", help="show the frames in a window")
    add(
        "--timeout",
        type=values.number(float, 0.01, 86_400),
        default=constants.DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="how long a live source may be silent (default: %(default)s)",
    )
    add("--reconnects", type=INDEX, default=constants.DEFAULT_RECONNECTS, metavar="N", help="default: %(default)s")
    options.detector(parser)
