"""The options of the commands that make or measure a model."""

from argparse import ArgumentParser
from pathlib import Path

from trtface import constants
from trtface.cli import options, values
from trtface.cli.options import BATCH, COUNT, INDEX, PHOTOS_HELP, SHARE
from trtface.constants import BACKENDS, PRECISIONS


def add_label_options(parser: ArgumentParser) -> None:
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


def add_train_options(parser: ArgumentParser) -> None:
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
    add(
        "--from",
        dest="start",
        metavar="START",
        help="the weights to start from: slim or a checkpoint to fine-tune, scratch, or imagenet",
    )
    add("--unguarded", action="store_true", help="with --from: keep no photos back, and let the weights move freely")
    add("--resume", action="store_true", help="go on from the output's weights and step, if it exists")
    options.choice(
        parser,
        "--recipe",
        ("fast", "paper"),
        "how to train (default: fast for slim, and paper for vgg16)",
        default=None,
    )
    add("--steps", type=COUNT, metavar="N", help="end at this step (default: the recipe's, unless --minutes is given)")
    add(
        "--minutes",
        type=values.number(float, 0.001),
        metavar="N",
        help="end within this time, with the schedule fitted to it",
    )
    add("--batch", type=COUNT, metavar="N", help="the images in each step, over all processes (default: the recipe's)")
    add(
        "--crop",
        type=values.number(int, 160, 2048),
        metavar="N",
        help="the side of each training image (default: the recipe's)",
    )
    add(
        "--rate",
        type=values.number(float, 0),
        metavar="X",
        help="multiply the recipe's learning rate by this (default: 1, or 0.1 to fine-tune)",
    )
    add(
        "--freeze",
        type=INDEX,
        metavar="N",
        help="leave the first N layers as they are, which makes a step quicker (default: 0, or 2 to fine-tune)",
    )
    add("--seed", type=INDEX, default=0, metavar="N", help="the seed of all random choices (default: 0)")
    add("--threads", type=COUNT, metavar="N", help="CPU threads (default: all)")


def add_fit_search_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, metavar="PHOTOS", help="with --model, photos or a video; or else labels, as for `train`")
    options.output(parser, "the search model to write", required=True)
    add("--model", help="fit this network's answers, and not the cascade's: slim, a checkpoint or an ONNX file")
    options.labels(parser)
    add("--cascade", type=Path, metavar="FILE.xml", help="an OpenCV Haar cascade, to replace the bundled one")


def add_evaluate_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "kind",
        metavar="{wider,fddb,labels}",
        type=values.one_of("wider", "fddb", "labels"),
        help="the kind of data set that PATH holds",
    )
    add("path", type=Path, metavar="PATH", help="the data set's folder, or your own labels as for `train`")
    options.output(parser, "draw the curves into this picture")
    options.json(parser, "print the scores as one JSON object")
    add("--submission", type=Path, metavar="DIR", help="write the official submission files into this folder")
    add("--truth", type=Path, metavar="DIR", help="where the official truth files are, if not below PATH")
    add(
        "--boxes", action="store_true", help="for FDDB, score the boxes as they are, and do not turn them into ellipses"
    )
    options.labels(parser)
    options.detector(parser)


def add_compare_options(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help=PHOTOS_HELP)
    options.output(parser, "draw the worst cases into this image")
    options.json(parser, "print the figures as one JSON object")
    options.detector(parser, "the detector to judge")
    group = parser.add_argument_group("the reference: by default the same model, in FP32 on the CPU")
    group.add_argument("--reference-model", metavar="MODEL", help="another model to compare with")
    options.choice(group, "--reference-backend", BACKENDS, "where the reference runs", default="cpu")
    options.choice(
        group, "--reference-precision", ("auto", *PRECISIONS), "the reference's number format", default="fp32"
    )
    group.add_argument("--reference-max-side", type=INDEX, metavar="N", help="the reference's own --max-side")


def add_bench_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="*",
        type=Path,
        metavar="SOURCE",
        help=f"{PHOTOS_HELP} (default: the bundled photo at 640x480)",
    )
    options.output(parser, "plot the latencies into this picture")
    options.json(parser, "print one JSON object for each measurement")
    add(
        "--seconds",
        type=values.number(float, 0.1, 3600),
        default=constants.DEFAULT_BENCH_SECONDS,
        metavar="N",
        help="the length of each round of timing (default: %(default)s)",
    )
    add = parser.add_argument_group("guarding latency in CI").add_argument
    add("--save", type=Path, metavar="FILE", help="write the measurement as a baseline")
    add("--force", action="store_true", help="let --save replace an earlier baseline")
    add(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="compare with this baseline: exit with 1 if slower, or with 3 if the machine is too noisy to tell",
    )
    add(
        "--tolerance",
        type=SHARE,
        default=constants.DEFAULT_TOLERANCE,
        metavar="X",
        help="the slowdown that still passes, as a share (default: %(default)s)",
    )
    for name in constants.PERCENTILES:
        add(
            f"--max-{name}",
            type=values.number(float, 0),
            metavar="MS",
            help=f"exit with 1 if the {name} latency is over this",
        )
    add("--strict", action="store_true", help="exit with 1, and not 3, when the machine is too noisy to tell")
    add = parser.add_argument_group("sweeps: every combination is measured").add_argument
    add(
        "--sizes",
        "--size",
        type=values.list_of(values.size),
        metavar="WxH,...",
        help="scale and pad the photos to each of these sizes",
    )
    add("--batches", type=values.list_of(BATCH), metavar="N,...", help="the batch sizes to time")
    add("--precisions", type=values.list_of(values.one_of(*PRECISIONS)), metavar="P,...", help="the precisions to time")
    options.detector(parser)
