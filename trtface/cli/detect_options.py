"""The options of `trtface detect`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from trtface import constants
from trtface.cli import options, values
from trtface.cli.options import INDEX
from trtface.media.hiding import BLUR_STYLES


def add_detect_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    kinds = "a photo, folder or video; a camera's number or device; rtsp://..., csi://0 or a GStreamer pipeline"
    add("sources", nargs="+", metavar="SOURCE", help=kinds)
    options.output(parser, "write the photo or video with its faces marked; for several sources, name a folder")
    options.json(parser, "print one line of JSON for each photo or frame")
    add("--csv", type=Path, metavar="FILE", help="write a table with a row for each face")
    add("--crops", type=Path, metavar="DIR", help="save each face as a JPEG in this folder")
    add("--align", action="store_true", help="align crops and best shots for a recogniser, as ArcFace's 112x112")
    add("--preview", action="store_true", help="show the frames in a window")
    options.zones(parser)

    add_track_options(tracks := parser.add_argument_group("tracks in video"))
    tracks.add_argument(
        "--events", action="store_true", help="print one line of JSON when a track begins and when it ends"
    )
    add_hiding_options(parser, "in -o and --preview instead of marking them")
    live = parser.add_argument_group("cameras and streams")
    live.add_argument(
        "--split", type=values.number(float, 1), metavar="SECONDS", help="begin a new recording file this often"
    )
    add_reconnect_options(live, constants.DEFAULT_RECONNECTS)
    options.detector(parser)


def add_track_options(group: Any) -> None:
    add = group.add_argument
    add("--best-shots", type=Path, metavar="DIR", help="save the best picture of each track here when the track ends")
    add("--mqtt", metavar="URL", help="publish events, and any best shots, to mqtt[s]://user:password@host:port/topic")
    add("--mqtt-ca", type=Path, metavar="FILE", help="for mqtts: trust this certificate instead of the system's")


def add_hiding_options(parser: ArgumentParser, where: str) -> None:
    hiding = parser.add_argument_group("hiding faces")
    text = f"hide the faces {where}; this also searches more thoroughly"
    hiding.add_argument("--blur", action="store_true", help=text)
    text = "a soft ellipse (the default), coarse squares or a black rectangle; implies --blur"
    options.choice(hiding, "--blur-style", BLUR_STYLES, text, default=None)


def add_reconnect_options(group: Any, reconnects: int | None) -> None:
    add = group.add_argument
    add(
        "--timeout",
        type=values.number(float, 0.01, 86_400),
        default=constants.DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="connect again when no frame has come for this long (default: %(default)s)",
    )
    add(
        "--reconnects",
        type=INDEX,
        default=reconnects,
        metavar="N",
        help=f"give up after this many failed attempts in a row (default: {reconnects or 'never'})",
    )
