"""The options of `trtface export`."""

from argparse import ArgumentParser
from pathlib import Path

from trtface import constants
from trtface.cli import options, values
from trtface.cli.options import BATCH, SHARE


def add_export_options(parser: ArgumentParser) -> None:
    options.model(parser)
    options.output(parser, "the .onnx file to write, or with --for, the folder", required=True)
    precisions = "default: fp32, or fp16 for DeepStream; int8 is written for TensorRT 10 and later"
    options.choice(parser, "--precision", constants.PRECISIONS, precisions, default=None)
    ranges = "for int8: photos to calibrate on, or a file from `trtface calibrate`"
    parser.add_argument("--calib", type=Path, metavar="PHOTOS", help=ranges)

    group = parser.add_argument_group("a graph of one fixed shape, for other programs to run")
    add = group.add_argument
    add("--with-nms", action="store_true", help="output the final faces, through standard ONNX operators")
    add("--size", type=values.size, metavar="WxH", help="the size of the input (default: 640x480)")
    add("--batch", type=BATCH, metavar="N", help="the number of images in the input (default: 1)")
    add("--planar", action="store_true", help="take floats with the channels first, and not uint8 with them last")
    servers = "also write that server's configuration; this implies --with-nms"
    options.choice(group, "--for", ("triton", "deepstream"), servers, default=None, dest="server")
    add("--threshold", type=SHARE, metavar="X", help="the lowest score of a face (default: the model's own)")
    add("--nms-iou", type=SHARE, metavar="X", help="the overlap at which a weaker box goes (default: the model's own)")
    most = values.number(int, 1, constants.MOST_FACES)
    add("--max-faces", type=most, metavar="N", help=f"the rows in each output (default: {constants.DEFAULT_MAX_FACES})")
