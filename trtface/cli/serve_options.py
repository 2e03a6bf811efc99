"""The options of `trtface serve`."""

from argparse import ArgumentParser

from trtface.cli import options, values
from trtface.cli.detect_options import add_hiding_options, add_reconnect_options, add_track_options


def add_serve_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    kinds = "a camera's number or device; rtsp://..., csi://0 or a GStreamer pipeline; or a file to play in a loop"
    add("sources", nargs="*", metavar="SOURCE", help=kinds)
    add("--align", action="store_true", help="align best shots for a recogniser, as ArcFace's 112x112")
    options.zones(parser)

    add = parser.add_argument_group("listening").add_argument
    add(
        "--port",
        type=values.number(int, 0, 65535),
        default=8000,
        metavar="N",
        help="the port to listen on; 0 takes a free one (default: %(default)s)",
    )
    add("--host", default="127.0.0.1", help="the address to listen on; one that others can reach needs a token")
    add("--token", help="the secret that clients must send; TRTFACE_TOKEN keeps it out of the list of processes")
    add("--allow-host", action="append", metavar="NAME", help="also answer under this host name; may be repeated")

    add_track_options(parser.add_argument_group("tracks"))
    add_hiding_options(parser, "in every picture that the server sends")
    add_reconnect_options(parser.add_argument_group("cameras and streams"), reconnects=None)
    options.detector(parser)
