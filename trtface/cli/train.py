"""`trtface train`."""

import logging
import math
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from trtface import files
from trtface.constants import BUNDLED_MODEL, BUNDLED_WEIGHTS
from trtface.errors import TrtfaceError, import_extra
from trtface.labels.reader import read_labels
from trtface.networks.checkpoint import NETWORKS, Checkpoint
from trtface.networks.layers import Conv
from trtface.training.window import PhotoSet

if TYPE_CHECKING:
    from trtface.training.guard import Guard

log = logging.getLogger("trtface")

_FINE_TUNING_RATE, _FINE_TUNING_FROZEN = 0.1, 2
_FRESH_STARTS = (None, "scratch", "imagenet")


def run(args: Namespace) -> None:
    import_extra("torch", "train")
    from trtface.training.loop import Run, train
    from trtface.training.methods import METHODS

    if args.output.suffix != ".safetensors":
        args.usage_error(f"the output's name must end in .safetensors, and {args.output} does not")
    if args.weights and len(args.weights) != len(args.sets):
        args.usage_error(f"--weights needs one number for each of the {len(args.sets)} sets of labels")
    if args.output.exists() and not args.resume:
        raise TrtfaceError(f"{args.output} exists.", "Add --resume to go on with it, or choose another output path.")
    labels = [read_labels(path, args.images, args.classes) for path in args.sets]
    sets = [PhotoSet(*pair) for pair in zip(labels, args.weights or map(len, labels), strict=True)]
    if fine_tuning := args.start not in _FRESH_STARTS:
        files.refuse_overwriting([args.output], [_start_path(args.start)])
    start = Checkpoint.load(args.output) if args.output.exists() else _start(args)

    name = args.recipe or ("fast" if start.network.name == "slim" else "paper")
    method = METHODS[name]
    method = replace(method, batch=args.batch or method.batch, side=args.crop or method.side)
    steps = args.steps or (math.inf if args.minutes else method.steps)
    if start.step >= steps:
        log.info(f"{args.output} is at step {start.step} already. Raise --steps, or give --minutes, to go on.")
        return
    frozen = args.freeze if args.freeze is not None else _FINE_TUNING_FROZEN * fine_tuning
    if frozen >= (hidden := sum(isinstance(layer, Conv) and layer.relu for layer in start.network.layers)):
        args.usage_error(f"--freeze must be under {hidden}, or little of {start.network.name} would be left to train")
    sets, guard = _guarded(args, sets, start) if fine_tuning and not args.unguarded else (sets, None)
    rate = args.rate if args.rate is not None else _FINE_TUNING_RATE if fine_tuning else 1
    plan = Run(steps, args.minutes or math.inf, rate, args.seed, args.threads, fine_tuning, frozen)
    count = sum(len(each.photos) for each in sets)
    log.info(f"Training {start.network.name} on {count} photos by the {name} recipe, from step {start.step}")
    try:
        end = train(sets, start, method, plan, args.output, guard)
    except KeyboardInterrupt:
        if args.output.exists():
            log.info(f"{args.output} is saved. Run the same command with --resume to go on.")
        raise
    if guard:
        log.info(f"AP was {guard.before:.3f} before, and is {guard.after:.3f} after.")
        if guard.after == guard.before:
            log.warning("Training did not help, so the output holds the starting weights. Try more photos or time.")
    log.info(f"Wrote {args.output} at step {end.step}")


def _guarded(args: Namespace, sets: list[PhotoSet], start: Checkpoint) -> tuple[list[PhotoSet], "Guard"]:
    from trtface.training.guard import Guard, keep_back

    rest, kept = keep_back(sets)
    learnable = [photo for each in rest for photo in each.photos]
    if all(any(not photo.ignored.all() for photo in photos) for photos in (kept, learnable)):
        log.info(f"Keeping {len(kept)} photos back, to measure AP on.")
    else:
        rest, kept = sets, [photo for each in sets for photo in each.photos]
        log.warning("There are too few photos with faces to keep some back, so AP is measured on the training photos.")
    guard = Guard(_start(args) if start.step else start, kept, args.threads)
    if start.step:
        guard.resume(start)
    guard.fill_in_landmarks([photo for each in rest for photo in each.photos])
    return rest, guard


def _start(args: Namespace) -> Checkpoint:
    from trtface.training import imagenet
    from trtface.training.start import from_scratch, grown

    if args.start not in _FRESH_STARTS:
        earlier = Checkpoint.load(_start_path(args.start))
        return grown(earlier, NETWORKS[args.network], args.seed) if args.network else replace(earlier, step=0)
    if args.start == "scratch" or (args.network != "vgg16" and args.start is None):
        return from_scratch(NETWORKS[args.network or "slim"], args.seed)
    if args.network != "vgg16":
        args.usage_error("--from imagenet needs --network vgg16")
    return imagenet.imagenet_start(imagenet.download(), args.seed)


def _start_path(start: str) -> Path:
    return BUNDLED_WEIGHTS if start == BUNDLED_MODEL else Path(start)
