"""`trtface train`."""

import logging
import math
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from trtface import files
from trtface.constants import BUNDLED_MODEL, BUNDLED_WEIGHTS
from trtface.errors import TrtfaceError, import_extra
from trtface.labels.reader import read_labels
from trtface.networks.checkpoint import NETWORKS, Checkpoint

log = logging.getLogger("trtface")

_FINE_TUNING_RATE = 0.1
_FRESH_STARTS = (None, "scratch", "imagenet")


def run(args: Namespace) -> None:
    import_extra("torch", "train")
    from trtface.training.loop import Run, train
    from trtface.training.recipes import RECIPES

    if args.output.suffix != ".safetensors":
        args.usage_error(f"the output's name must end in .safetensors, and {args.output} does not")
    if args.output.exists() and not args.resume:
        raise TrtfaceError(f"{args.output} exists. Add --resume to go on with it, or choose another output path.")
    photos = read_labels(args.path, args.images, args.classes)
    fine_tuning = args.start not in _FRESH_STARTS
    if fine_tuning:
        files.refuse_overwriting([args.output], [_start_path(args.start)])
    start = Checkpoint.load(args.output) if args.output.exists() else _start(args)

    name = args.recipe or ("fast" if start.network.name == "slim" else "paper")
    recipe = RECIPES[name]
    recipe = replace(recipe, batch=args.batch or recipe.batch, side=args.crop or recipe.side)
    steps = args.steps or (math.inf if args.minutes else recipe.steps)
    if start.step >= steps:
        log.info(f"{args.output} is at step {start.step} already. Raise --steps, or give --minutes, to go on.")
        return
    rate = args.rate if args.rate is not None else _FINE_TUNING_RATE if fine_tuning else 1
    log.info(f"Training {start.network.name} on {len(photos)} photos by the {name} recipe, from step {start.step}")
    try:
        end = train(
            photos,
            start,
            recipe,
            Run(steps, args.minutes or math.inf, rate, args.seed, args.threads, fine_tuning),
            args.output,
        )
    except KeyboardInterrupt:
        if args.output.exists():
            log.info(f"{args.output} is saved. Run the same command with --resume to go on.")
        raise
    log.info(f"Wrote {args.output} at step {end.step}")


def _start(args: Namespace) -> Checkpoint:
    from trtface.training import imagenet
    from trtface.training.loop import from_scratch

    if args.start not in _FRESH_STARTS:
        return replace(Checkpoint.load(_start_path(args.start)), step=0)
    if args.start == "scratch" or (args.network, args.start) == ("slim", None):
        return from_scratch(NETWORKS[args.network], args.seed)
    if args.network != "vgg16":
        args.usage_error("--from imagenet needs --network vgg16")
    return imagenet.imagenet_start(imagenet.download(), args.seed)


def _start_path(start: str) -> Path:
    return BUNDLED_WEIGHTS if start == BUNDLED_MODEL else Path(start)
