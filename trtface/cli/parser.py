"""The list of commands, and the options of those that deal with the device and its engines."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import trtface
from trtface import constants
from trtface.cli import model_options, options, values
from trtface.cli.detect_options import add_detect_options
from trtface.cli.export_options import add_export_options
from trtface.cli.options import BATCH, COUNT, INDEX, MODEL_HELP, PHOTOS_HELP, SHARE
from trtface.cli.serve_options import add_serve_options
from trtface.constants import BUNDLED_MODEL, PRECISIONS
from trtface.errors import hide_passwords


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(hide_passwords(message))


def parse(argv: Sequence[str]) -> Namespace:
    parser = _Parser(prog="trtface", description=trtface.__doc__)
    parser.add_argument("--version", action="version", version=f"trtface {trtface.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module, add_options, summary in (
        ("demo", "demo", _demo, "find the faces in the bundled photo, and draw them"),
        ("detect", "detect", add_detect_options, "find faces in photos, folders, videos, cameras and streams"),
        (
            "serve",
            "serve",
            add_serve_options,
            "show sources on a live page, and find faces for other programs over HTTP",
        ),
        ("build-engine", "build_engine", _build_engine, "build a TensorRT engine, and check it against FP32"),
        ("inspect", "inspect", _inspect, "describe an engine, and say whether it can run on this device"),
        ("doctor", "doctor", _doctor, "list what is installed or missing on this device, with fixes"),
        ("selftest", "selftest", _selftest, "build, check and time everything on this device, and write a report"),
        ("bench", "bench", model_options.add_bench_options, "measure latency, and guard it against a baseline"),
        ("export", "export", add_export_options, "write a model as ONNX"),
        ("calibrate", "calibrate", _calibrate, "measure the activation ranges that INT8 needs, on your photos"),
        (
            "compare",
            "compare",
            model_options.add_compare_options,
            "show what a variant loses against FP32 or another, without labels",
        ),
        (
            "eval",
            "evaluate",
            model_options.add_evaluate_options,
            "measure accuracy on WIDER FACE, FDDB or your own labels",
        ),
        ("label", "label", model_options.add_label_options, "label photos or video with a model, to train on"),
        ("train", "train", model_options.add_train_options, "train or fine-tune a network"),
        (
            "fit-search",
            "fit_search",
            model_options.add_fit_search_options,
            "fit the active search to your model or your camera",
        ),
    ):
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        command.set_defaults(module=module, usage_error=command.error)
        add_options(command)
    args = parser.parse_args(argv)
    if args.command == "build-engine" and args.recipe:
        from trtface.engine.recipe import read_recipe

        commands.choices[args.command].set_defaults(**read_recipe(args.recipe))
        args = parser.parse_args(argv)
    return args


def _demo(parser: ArgumentParser) -> None:
    options.output(parser, "the picture to write (default: %(default)s)", default=Path("trtface-demo.jpg"))
    options.json(parser, "print the faces as one line of JSON")
    options.detector(parser)


def _inspect(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="an engine folder")
    options.json(parser, "print the manifest, and whether it can run here, as one JSON object")
    _device(parser)


def _doctor(parser: ArgumentParser) -> None:
    options.json(parser, "print the findings as one JSON object")
    parser.add_argument(
        "--root", type=Path, default=Path("/"), metavar="DIR", help="read /etc, /proc and /sys below this folder"
    )


def _selftest(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="*",
        type=Path,
        metavar="PHOTOS",
        help=f"{PHOTOS_HELP} to calibrate, compare and time on (default: the bundled photo and ranges)",
    )
    options.output(parser, "the report to write (default: %(default)s)", default=Path("trtface-selftest.txt"))
    options.json(parser, "also print the report as one JSON object")
    add("--model", default=BUNDLED_MODEL, help=f"{MODEL_HELP}; an engine folder is tested as it is")
    add(
        "--precisions",
        type=values.list_of(values.one_of(*constants.PRECISIONS)),
        default="fp32,fp16,int8",
        metavar="P,...",
        help="build an engine folder in each of these (default: %(default)s)",
    )
    add(
        "--sizes",
        type=values.list_of(values.size),
        default="640x480,1280x720,1920x1080,3840x2160",
        metavar="WxH,...",
        help="the frame sizes to compare and time (default: %(default)s)",
    )
    add(
        "--seconds",
        type=values.number(float, 0.1, 3600),
        default=constants.DEFAULT_BENCH_SECONDS,
        metavar="N",
        help="how long to run each timing (default: %(default)s)",
    )
    _device(parser)


def _device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", type=INDEX, default=0, metavar="N", help="the number of the GPU (default: 0)")


def _build_engine(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.model(parser)
    options.output(parser, "the engine folder to write")
    options.choice(
        parser,
        "--precision",
        ("auto", *PRECISIONS),
        "default: int8 if the model is calibrated or --calib is given, else fp16",
    )
    add(
        "--calib",
        type=Path,
        metavar="PHOTOS",
        help="photos to calibrate and check on (a folder, a video or a list), or a file from `trtface calibrate`",
    )
    add("--recipe", type=Path, metavar="FILE.toml", help="read options from this file; the command line overrides it")
    add(
        "--compute-capability",
        type=values.compute_capability,
        metavar="X.Y",
        help="build for GPUs of this compute capability (default: this GPU's)",
    )
    add("--workspace-mb", type=COUNT, metavar="N", help="the most scratch memory that TensorRT may use")
    _device(parser)
    add("--batch", type=BATCH, default=1, metavar="N", help="the most frames that it takes at once (default: 1)")
    add(
        "--cache",
        action="store_true",
        help="instead of writing a folder, build and cache the engine that a Detector would build at its first start",
    )
    options.calibration(parser)
    add = parser.add_argument_group("a plan that outputs final boxes, for trtexec and C++").add_argument
    add("--plugin", action="store_true", help="end the plan in trtface's plugin; needs TensorRT's headers")
    add("--threshold", type=SHARE, metavar="X", help="the lowest score that it reports (default: the model's own)")
    add("--nms-iou", type=SHARE, metavar="X", help="the IoU above which NMS drops a box (default: the model's own)")
    add(
        "--max-faces",
        type=values.number(int, 1, constants.MOST_FACES),
        metavar="N",
        help="the most faces that it reports in a frame (default: 2000)",
    )


def _calibrate(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", type=Path, metavar="IMAGES", help=PHOTOS_HELP)
    options.output(parser, "the calibration file to write", required=True)
    parser.add_argument("--model", default=BUNDLED_MODEL, help=MODEL_HELP)
    options.calibration(parser)
