"""Every command, with the options that are its own."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import trtface
from trtface import constants
from trtface.cli import options, values
from trtface.cli.detect_options import add_detect_options
from trtface.cli.options import BATCH, COUNT, INDEX, MODEL_HELP, PHOTOS_HELP, SHARE
from trtface.constants import BACKENDS, BUNDLED_MODEL, PRECISIONS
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
        ("bench", "bench", _bench, "measure latency, and guard it against a baseline"),
        ("export", "export", _export, "write a model as ONNX"),
        ("calibrate", "calibrate", _calibrate, "measure INT8 ranges on your photos or video"),
        ("compare", "compare", _compare, "show what a variant loses against FP32 or another, without labels"),
        ("eval", "evaluate", _evaluate, "measure accuracy on WIDER FACE, FDDB or your own labels"),
        ("label", "label", _label, "label photos or video with a model, to train on"),
        ("train", "train", _train, "train or fine-tune a network"),
        ("fit-search", "fit_search", _fit_search, "fit the active search's edge model to your camera"),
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


def _bench(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="*",
        type=Path,
        metavar="SOURCE",
        help=f"{PHOTOS_HELP} (default: the bundled photo at 640x480)",
    )
    options.output(parser, "plot the latencies into this picture")
    options.json(parser, "print one JSON object a measurement")
    add(
        "--seconds",
        type=values.number(float, 0.1, 3600),
        default=constants.DEFAULT_BENCH_SECONDS,
        metavar="N",
        help="of each round (default: %(default)s)",
    )
    add = parser.add_argument_group("the gate").add_argument
    add("--save", type=Path, metavar="FILE", help="write the measurement as a baseline")
    add("--force", action="store_true", help="let --save replace an earlier baseline")
    add("--baseline", type=Path, metavar="FILE", help="exit 1 on a regression against it, and 3 if that cannot be told")
    add("--tolerance", type=SHARE, default=constants.DEFAULT_TOLERANCE, metavar="X", help="default: %(default)s")
    for name in constants.PERCENTILES:
        add(f"--max-{name}", type=values.number(float, 0), metavar="MS", help=f"exit 1 if {name} is over this")
    add("--strict", action="store_true", help="exit 1 also when it cannot be told")
    add = parser.add_argument_group("sweeps: every combination is measured").add_argument
    add("--sizes", "--size", type=values.list_of(values.size), metavar="WxH,...", help="letterbox the photos to these")
    add("--batches", type=values.list_of(BATCH), metavar="N,...")
    add("--precisions", type=values.list_of(values.one_of(*PRECISIONS)), metavar="P,...")
    options.detector(parser)


def _fit_search(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, metavar="LABELS", help="labelled photos from your camera, as for `train`")
    options.output(parser, "the search model to write", required=True)
    options.labels(parser)
    add("--cascade", type=Path, metavar="FILE.xml", help="an OpenCV Haar cascade, to replace the bundled one")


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


def _export(parser: ArgumentParser) -> None:
    options.model(parser)
    options.output(parser, "the .onnx file to write", required=True)
    options.choice(parser, "--precision", PRECISIONS, "default: fp32; int8 is in the form for TensorRT 10 and later")
    parser.add_argument("--calib", type=Path, metavar="PHOTOS", help="for int8: as for build-engine")


def _calibrate(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", type=Path, metavar="IMAGES", help=PHOTOS_HELP)
    options.output(parser, "the calibration file to write", required=True)
    parser.add_argument("--model", default=BUNDLED_MODEL, help=MODEL_HELP)
    options.calibration(parser)


def _compare(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help=PHOTOS_HELP)
    options.output(parser, "draw the worst cases into this image")
    options.json(parser, "print the figures as one JSON object")
    options.detector(parser, "the variant to judge")
    group = parser.add_argument_group("the reference: by default the same model, in FP32 on the CPU")
    group.add_argument("--reference-model", metavar="MODEL")
    options.choice(group, "--reference-backend", BACKENDS, None, default="cpu")
    options.choice(group, "--reference-precision", ("auto", *PRECISIONS), None, default="fp32")
    group.add_argument("--reference-max-side", type=INDEX, metavar="N")


def _evaluate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("kind", metavar="{wider,fddb,labels}", type=values.one_of("wider", "fddb", "labels"), help="what PATH holds")
    add("path", type=Path, metavar="PATH", help="the data set's folder, or your own labels as for `train`")
    options.output(parser, "draw the curves into this picture")
    options.json(parser, "print the scores as one JSON object")
    add("--submission", type=Path, metavar="DIR", help="write the official submission files into this folder")
    add("--truth", type=Path, metavar="DIR", help="where the official truth files are, if not below PATH")
    add("--boxes", action="store_true", help="FDDB: score the boxes, and not ellipses regressed from them")
    options.labels(parser)
    options.detector(parser)


def _label(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", type=Path, metavar="PHOTOS", help=PHOTOS_HELP)
    options.output(parser, "the COCO .json file to write; a video's frames go into a folder beside it", required=True)
    add(
        "--doubtful",
        type=SHARE,
        metavar="X",
        help="mark boxes between this score and --threshold as ignored (default: the model's hiding threshold)",
    )
    add(
        "--every",
        type=values.number(float, 0.001),
        default=1.0,
        metavar="SECONDS",
        help="take one frame of a video in each such span (default: %(default)s)",
    )
    add("--mine", metavar="MODEL", help="also record this model's false alarms, which `train` then shows it often")
    add("--sheet", type=Path, metavar="PICTURE", help="draw the least sure labels into this picture, to look over")
    options.detector(parser, "the model that makes the labels")


def _train(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sets", nargs="+", type=Path, metavar="LABELS", help="WIDER text, COCO JSON, a YOLO data.yaml, or a folder")
    add(
        "--weights",
        type=values.list_of(values.number(float, 1e-6, 1e9)),
        metavar="X,...",
        help="how often each set of labels is drawn from (default: by its number of photos)",
    )
    options.output(parser, "the .safetensors checkpoint to write", required=True)
    options.labels(parser)
    options.choice(
        parser, "--network", ("slim", "vgg16"), "what to train (default: what --from holds, or else slim)", default=None
    )
    add("--from", dest="start", metavar="START", help="slim or a checkpoint, to fine-tune; or scratch or imagenet")
    add("--unguarded", action="store_true", help="with --from: keep no photos back, and let the weights move freely")
    add("--resume", action="store_true", help="go on from the output's weights and step, if it exists")
    options.choice(parser, "--recipe", ("fast", "paper"), "default: fast for slim, paper for vgg16", default=None)
    add("--steps", type=COUNT, metavar="N", help="end at this step (default: the recipe's, unless --minutes is given)")
    add(
        "--minutes",
        type=values.number(float, 0.001),
        metavar="N",
        help="end within this time, with the schedule fitted to it",
    )
    add("--batch", type=COUNT, metavar="N", help="images a step, over all processes (default: the recipe's)")
    add("--crop", type=values.number(int, 160, 2048), metavar="N", help="their side (default: the recipe's)")
    add(
        "--rate",
        type=values.number(float, 0),
        metavar="X",
        help="times the recipe's learning rate (default: 1, or 0.1 to fine-tune)",
    )
    add("--seed", type=INDEX, default=0, metavar="N")
    add("--threads", type=COUNT, metavar="N", help="CPU threads (default: all)")
