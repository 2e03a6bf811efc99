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
        ("build-engine", "build_engine", _build_engine, "build a TensorRT engine, and check it against FP32"),
        ("inspect", "inspect", _inspect, "show what an engine is, and whether it fits this device"),
        ("doctor", "doctor", _doctor, "show what this device has and lacks, and how to fix it"),
        ("bench", "bench", model_options.add_bench_options, "measure latency, and guard it against a baseline"),
        ("export", "export", add_export_options, "write a model as ONNX"),
        ("calibrate", "calibrate", _calibrate, "measure INT8 ranges on your photos or video"),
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
            "fit the active search's edge model to your camera",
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
    options.json(parser, "print the manifest and the verdict as one JSON object")
    parser.add_argument("--device", type=INDEX, default=0, metavar="N", help="which GPU")


def _doctor(parser: ArgumentParser) -> None:
    options.json(parser, "print the findings as one JSON object")
    parser.add_argument("--root", type=Path, default=Path("/"), metavar="DIR", help="where the board's files are")


def _build_engine(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.model(parser)
    options.output(parser, "the engine folder to write")
    options.choice(
        parser, "--precision", ("auto", *PRECISIONS), "default: int8 if there are ranges or photos, else fp16"
    )
    add("--calib", type=Path, metavar="PHOTOS", help="a folder, video or list; or a file from `trtface calibrate`")
    add("--recipe", type=Path, metavar="FILE.toml", help="read options from a recipe; those typed here win")
    add("--compute-capability", type=values.compute_capability, metavar="X.Y", help="the GPU to build for")
    add("--workspace-mb", type=COUNT, metavar="N", help="the most scratch memory that TensorRT may use")
    add("--device", type=INDEX, default=0, metavar="N", help="which GPU")
    add("--batch", type=BATCH, default=1, metavar="N", help="the most frames at once (default: 1)")
    add("--cache", action="store_true", help="build the engine that a Detector would, into its cache and not -o")
    options.calibration(parser)
    add = parser.add_argument_group("a plan that outputs final boxes, for trtexec and C++").add_argument
    add("--plugin", action="store_true", help="end the plan in trtface's plugin; needs TensorRT's headers")
    add("--threshold", type=SHARE, metavar="X", help="default: the model's own")
    add("--nms-iou", type=SHARE, metavar="X", help="default: the model's own")
    add("--max-faces", type=values.number(int, 1, constants.MOST_FACES), metavar="N", help="default: 2000")


def _calibrate(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", type=Path, metavar="IMAGES", help=PHOTOS_HELP)
    options.output(parser, "the calibration file to write", required=True)
    parser.add_argument("--model", default=BUNDLED_MODEL, help=MODEL_HELP)
    options.calibration(parser)
