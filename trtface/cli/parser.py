"""Every command and option."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import trtface
from trtface import constants
from trtface.cli import values
from trtface.constants import BACKENDS, BUNDLED_MODEL, PRECISIONS, RANGE_METHODS
from trtface.errors import hide_passwords

_COUNT, _INDEX = values.number(int, 1), values.number(int, 0)
_SHARE, _PIXELS = values.number(float, 0, 1), values.number(float, 0)
_BATCH = values.number(int, 1, constants.LARGEST_BATCH)
_MODEL_HELP = "slim (the default), a checkpoint, an ONNX file or an engine folder"
_PHOTOS_HELP = "photos, folders, videos or lists"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(hide_passwords(message))


def parse(argv: Sequence[str]) -> Namespace:
    parser = _Parser(prog="trtface", description=trtface.__doc__)
    parser.add_argument("--version", action="version", version=f"trtface {trtface.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module, add_options, summary in (
        ("demo", "demo", _demo, "find the faces in the bundled photo, and draw them"),
        ("detect", "detect", _detect, "find faces in photos, folders, videos, cameras and streams"),
        ("build-engine", "build_engine", _build_engine, "build a TensorRT engine, and check it against FP32"),
        ("inspect", "inspect", _inspect, "show what an engine is, and whether it fits this device"),
        ("doctor", "doctor", _doctor, "show what this device has and lacks, and how to fix it"),
        ("bench", "bench", _bench, "measure latency, and guard it against a baseline"),
        ("export", "export", _export, "write a model as ONNX"),
        ("calibrate", "calibrate", _calibrate, "measure INT8 ranges on your photos or video"),
        ("compare", "compare", _compare, "show what a variant loses against FP32 or another, without labels"),
        ("eval", "evaluate", _evaluate, "measure accuracy on WIDER FACE, FDDB or your own labels"),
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
    _output(parser, "the picture to write (default: %(default)s)", default=Path("trtface-demo.jpg"))
    _json(parser, "print the faces as one line of JSON")
    _detector(parser)


def _detect(parser: ArgumentParser) -> None:
    add = parser.add_argument
    kinds = "a photo, folder or video; a camera's number or device; rtsp://..., csi://0 or a GStreamer pipeline"
    add("sources", nargs="+", metavar="SOURCE", help=kinds)
    _output(parser, "draw the faces into this image or video, or for several sources into this folder")
    _json(parser, "print one line of JSON a frame")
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
    add("--reconnects", type=_INDEX, default=constants.DEFAULT_RECONNECTS, metavar="N", help="default: %(default)s")
    _detector(parser)


def _inspect(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="an engine folder")
    _json(parser, "print the manifest and the verdict as one JSON object")
    parser.add_argument("--device", type=_INDEX, default=0, metavar="N", help="which GPU")


def _doctor(parser: ArgumentParser) -> None:
    _json(parser, "print the findings as one JSON object")
    parser.add_argument("--root", type=Path, default=Path("/"), metavar="DIR", help="where the board's files are")


def _bench(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="*",
        type=Path,
        metavar="SOURCE",
        help=f"{_PHOTOS_HELP} (default: the bundled photo at 640x480)",
    )
    _output(parser, "plot the latencies into this picture")
    _json(parser, "print one JSON object a measurement")
    add("--seconds", type=values.number(float, 0.1, 3600), default=3, metavar="N", help="of each round (default: 3)")
    add = parser.add_argument_group("the gate").add_argument
    add("--save", type=Path, metavar="FILE", help="write the measurement as a baseline")
    add("--force", action="store_true", help="let --save replace an earlier baseline")
    add("--baseline", type=Path, metavar="FILE", help="exit 1 on a regression against it, and 3 if that cannot be told")
    add("--tolerance", type=_SHARE, default=constants.DEFAULT_TOLERANCE, metavar="X", help="default: %(default)s")
    for name in constants.PERCENTILES:
        add(f"--max-{name}", type=values.number(float, 0), metavar="MS", help=f"exit 1 if {name} is over this")
    add("--strict", action="store_true", help="exit 1 also when it cannot be told")
    add = parser.add_argument_group("sweeps: every combination is measured").add_argument
    add("--sizes", "--size", type=values.list_of(values.size), metavar="WxH,...", help="letterbox the photos to these")
    add("--batches", type=values.list_of(_BATCH), metavar="N,...")
    add("--precisions", type=values.list_of(values.one_of(*PRECISIONS)), metavar="P,...")
    _detector(parser)


def _fit_search(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, metavar="LABELS", help="labelled photos from your camera, as for `train`")
    _output(parser, "the search model to write", required=True)
    _labels(parser)
    add("--cascade", type=Path, metavar="FILE.xml", help="an OpenCV Haar cascade, to replace the bundled one")


def _build_engine(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _model(parser)
    _output(parser, "the engine folder to write")
    _choice(parser, "--precision", ("auto", *PRECISIONS), "default: int8 if there are ranges or photos, else fp16")
    add("--calib", type=Path, metavar="PHOTOS", help="a folder, video or list; or a file from `trtface calibrate`")
    add("--recipe", type=Path, metavar="FILE.toml", help="read options from a recipe; those typed here win")
    add("--compute-capability", type=values.compute_capability, metavar="X.Y", help="the GPU to build for")
    add("--workspace-mb", type=_COUNT, metavar="N", help="the most scratch memory that TensorRT may use")
    add("--device", type=_INDEX, default=0, metavar="N", help="which GPU")
    add("--batch", type=_BATCH, default=1, metavar="N", help="the most frames at once (default: 1)")
    add("--cache", action="store_true", help="build the engine that a Detector would, into its cache and not -o")
    _calibration(parser)
    add = parser.add_argument_group("a plan that outputs final boxes, for trtexec and C++").add_argument
    add("--plugin", action="store_true", help="end the plan in trtface's plugin; needs TensorRT's headers")
    add("--threshold", type=_SHARE, metavar="X", help="default: the model's own")
    add("--nms-iou", type=_SHARE, metavar="X", help="default: the model's own")
    add("--max-faces", type=values.number(int, 1, constants.MOST_FACES), metavar="N", help="default: 2000")


def _export(parser: ArgumentParser) -> None:
    _model(parser)
    _output(parser, "the .onnx file to write", required=True)
    _choice(parser, "--precision", PRECISIONS, "default: fp32; int8 is in the form for TensorRT 10 and later")
    parser.add_argument("--calib", type=Path, metavar="PHOTOS", help="for int8: as for build-engine")


def _calibrate(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", type=Path, metavar="IMAGES", help=_PHOTOS_HELP)
    _output(parser, "the calibration file to write", required=True)
    parser.add_argument("--model", default=BUNDLED_MODEL, help=_MODEL_HELP)
    _calibration(parser)


def _compare(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help=_PHOTOS_HELP)
    _output(parser, "draw the worst cases into this image")
    _json(parser, "print the figures as one JSON object")
    _detector(parser, "the variant to judge")
    group = parser.add_argument_group("the reference: by default the same model, in FP32 on the CPU")
    group.add_argument("--reference-model", metavar="MODEL")
    _choice(group, "--reference-backend", BACKENDS, None, default="cpu")
    _choice(group, "--reference-precision", ("auto", *PRECISIONS), None, default="fp32")
    group.add_argument("--reference-max-side", type=_INDEX, metavar="N")


def _evaluate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("kind", metavar="{wider,fddb,labels}", type=values.one_of("wider", "fddb", "labels"), help="what PATH holds")
    add("path", type=Path, metavar="PATH", help="the data set's folder, or your own labels as for `train`")
    _output(parser, "draw the curves into this picture")
    _json(parser, "print the scores as one JSON object")
    add("--submission", type=Path, metavar="DIR", help="write the official submission files into this folder")
    add("--truth", type=Path, metavar="DIR", help="where the official truth files are, if not below PATH")
    add("--boxes", action="store_true", help="FDDB: score the boxes, and not ellipses regressed from them")
    _labels(parser)
    _detector(parser)


def _train(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, metavar="LABELS", help="WIDER text, COCO JSON, a YOLO data.yaml, or a folder with them")
    _output(parser, "the .safetensors checkpoint to write", required=True)
    _labels(parser)
    _choice(parser, "--network", ("slim", "vgg16"), "what to train afresh (default: slim)")
    add("--from", dest="start", metavar="START", help="slim or a checkpoint, to fine-tune; or scratch or imagenet")
    add("--resume", action="store_true", help="go on from the output's weights and step, if it exists")
    _choice(parser, "--recipe", ("fast", "paper"), "default: fast for slim, paper for vgg16", default=None)
    add("--steps", type=_COUNT, metavar="N", help="end at this step (default: the recipe's, unless --minutes is given)")
    add(
        "--minutes",
        type=values.number(float, 0.001),
        metavar="N",
        help="end within this time, with the schedule fitted to it",
    )
    add("--batch", type=_COUNT, metavar="N", help="images a step, over all processes (default: the recipe's)")
    add("--crop", type=values.number(int, 160, 2048), metavar="N", help="their side (default: the recipe's)")
    add(
        "--rate",
        type=values.number(float, 0),
        metavar="X",
        help="times the recipe's learning rate (default: 1, or 0.1 to fine-tune)",
    )
    add("--seed", type=_INDEX, default=0, metavar="N")
    add("--threads", type=_COUNT, metavar="N", help="CPU threads (default: all)")


def _detector(parser: ArgumentParser, title: str = "detector") -> None:
    group = parser.add_argument_group(title)
    add = group.add_argument
    add("--model", default=BUNDLED_MODEL, help=_MODEL_HELP)
    _choice(group, "--backend", BACKENDS, "default: tensorrt where it works, else cpu")
    _choice(group, "--precision", ("auto", *PRECISIONS), "default: the fastest that the model can give")
    add("--calib", type=Path, metavar="PHOTOS", help="INT8 ranges: a file from `trtface calibrate`, or photos")
    add("--threshold", type=_SHARE, metavar="X", help="the lowest score (default: the model's own; 0.02 in eval)")
    add("--max-side", type=_INDEX, metavar="N", help="one pass with the long side at most N; 0 is native size")
    add("--min-face", type=_PIXELS, metavar="PIXELS", help="the smallest face wanted; raising it saves time")
    add("--max-face", type=_PIXELS, metavar="PIXELS", help="the largest face wanted")
    add("--nms-iou", type=_SHARE, metavar="X", help="the overlap above which the weaker box goes")
    add("--max-faces", type=_COUNT, default=constants.DEFAULT_MAX_FACES, metavar="N", help="default: %(default)s")
    add("--multi-scale", action="store_true", help="the paper's slow test: several scales, a mirror, and box voting")
    add("--threads", type=_COUNT, metavar="N", help="CPU threads (default: all)")
    add("--device", type=_INDEX, default=0, metavar="N", help="which GPU")
    add("--batch", type=_BATCH, default=1, metavar="N", help="the most frames that the GPU takes at once")
    add("--budget-ms", type=values.number(float, 0.01), metavar="MS", help="give the faces found within this time")
    _choice(group, "--oracle", constants.ORACLES, "of the active backend; cascade is the paper's method")
    add("--search-model", type=Path, metavar="FILE", help="for the cascade oracle: from `trtface fit-search`")


def _calibration(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--size",
        type=values.size,
        default=constants.DEFAULT_SIZE,
        metavar="WxH",
        help="the engine's input (default: 640x480)",
    )
    _choice(parser, "--method", RANGE_METHODS, "how ranges are chosen (default: the first that passes)", default=None)
    add(
        "--max-photos",
        type=_COUNT,
        default=constants.DEFAULT_CALIBRATION_PHOTOS,
        metavar="N",
        help="use this many, evenly spread (default: %(default)s)",
    )
    add(
        "--max-loss",
        type=_SHARE,
        default=constants.DEFAULT_MAX_LOSS,
        metavar="X",
        help="the share of FP32's faces that may be clearly lost or gained (default: %(default)s)",
    )
    add("--unchecked", action="store_true", help="skip the check against FP32")


def _labels(parser: ArgumentParser) -> None:
    parser.add_argument("--images", type=Path, metavar="DIR", help="the photos' folder, if it is not beside the labels")
    parser.add_argument(
        "--classes", type=values.names, metavar="A,B", help="which classes are faces, if there are several"
    )


def _model(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", default=BUNDLED_MODEL, metavar="MODEL", help=_MODEL_HELP)


def _output(parser: ArgumentParser, text: str, **settings: Any) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help=text, **settings)


def _json(parser: ArgumentParser, text: str) -> None:
    parser.add_argument("--json", action="store_true", help=text)


def _choice(parser: Any, flag: str, choices: Sequence[str], text: str | None, **settings: Any) -> None:
    settings.setdefault("default", choices[0])
    parser.add_argument(flag, type=values.one_of(*choices), metavar=f"{{{','.join(choices)}}}", help=text, **settings)
