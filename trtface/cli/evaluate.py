"""`trtface eval`."""

import json
import logging
from argparse import Namespace
from collections.abc import Iterable

from trtface import files
from trtface.backends.choice import as_model
from trtface.cli.common import load_calibrated, make_detector, model_inputs
from trtface.constants import EVALUATION_THRESHOLD
from trtface.detections import Detections
from trtface.errors import TrtfaceError, import_extra
from trtface.labels.photo import LabelledPhoto
from trtface.labels.reader import read_labels
from trtface.measure import fddb, wider
from trtface.measure.evaluation import Photo, detect_all, unseen
from trtface.measure.landmarks import landmark_errors
from trtface.measure.plots import check_plottable, plot_curves
from trtface.measure.precision_recall import Truth, curves

log = logging.getLogger("trtface")


def run(args: Namespace) -> None:
    if args.output:
        check_plottable(args.output)
    scores, table = {"wider": _wider, "fddb": _fddb, "labels": _own_labels}[args.kind](args)
    print(json.dumps(scores) if args.json else "\n".join(table))
    for path in filter(None, (args.output, args.submission)):
        log.info(f"Wrote {path}")


Scoring = tuple[dict[str, float], list[str]]  # for --json, and the lines of a table


def _wider(args: Namespace) -> Scoring:
    truths = wider.read_validation_set(args.path, args.truth)
    photos, found = _detect(args, truths)
    if args.submission:
        wider.write_submission(args.submission, photos, found)
    return _average_precision(args, "WIDER FACE val", {photo: truths[photo] for photo in photos}, found)


def _own_labels(args: Namespace) -> Scoring:
    if args.submission:
        args.usage_error("--submission is for wider and fddb")
    labelled = read_labels(args.path, args.images, args.classes, split="val")
    if all(photo.ignored.all() for photo in labelled):
        raise TrtfaceError(f"{args.path} labels no face, so there is nothing to score.", "Check the labels.")
    photos, found = _detect(args, labelled)
    truths = {photo: Truth(photo.boxes, {"ap": ~photo.ignored}) for photo in photos}
    scores, table = _average_precision(args, "Your labels", truths, found)
    if len(errors := landmark_errors(photos, found)):
        scores["landmark_error"] = round(float(errors.mean()), 5)
        table.append(f"Landmark error in {len(errors)} faces: {errors.mean():.3f} of the distance between the eyes")
    return scores, table


def _average_precision(
    args: Namespace, name: str, truths: dict[LabelledPhoto, Truth], found: list[Detections]
) -> Scoring:
    result, title = curves(list(truths.values()), found), f"{name}, {len(found)} photos"
    if args.output:
        lines = {
            f"{subset} {curve.average_precision:.3f}": (
                curve.recall[curve.recall > 0],
                curve.precision[curve.recall > 0],
            )
            for subset, curve in result.items()
        }
        plot_curves(args.output, title, ("recall", "precision"), lines, xlim=(0, 1), ylim=(0, 1.01))
    rows = [
        f"{'all' if subset == 'ap' else subset:8}{curve.faces:7}{curve.average_precision:8.3f}{curve.recall[-1]:8.3f}"
        for subset, curve in result.items()
    ]
    scores = {subset: round(curve.average_precision, 5) for subset, curve in result.items()}
    return scores, [title, f"{'':8}{'faces':>7}{'AP':>8}{'recall':>8}", *rows]


def _fddb(args: Namespace) -> Scoring:
    import_extra("scipy", "eval")
    photos, found = _detect(args, fddb.read_folds(args.path, args.truth))
    shapes = [faces.boxes for faces in found] if args.boxes else fddb.cross_fitted_ellipses(photos, found)
    if args.submission:
        fddb.write_submission(args.submission, photos, found, shapes)
    roc, quoted = fddb.roc(photos, found, shapes), fddb.quoted_false_positives(len(photos))
    title = f"FDDB, {len(photos)} photos, {roc.faces} faces, scored as {'boxes' if args.boxes else 'ellipses'}"
    if args.output:
        lines = {"discrete": (roc.false_positives, roc.discrete), "continuous": (roc.false_positives, roc.continuous)}
        axes = ("false positives", "true positive rate")
        plot_curves(args.output, title, axes, lines, xlim=(0, 2 * quoted + 1), ylim=(0, 1))
    rows = ["{:15}{:10.3f}{:12.3f}".format(count, *roc.at(count)) for count in (quoted // 10, quoted // 2, quoted)]
    discrete, continuous = roc.at(quoted)
    scores = {"discrete": round(discrete, 5), "continuous": round(continuous, 5), "false_positives": quoted}
    return scores, [title, "false positives  discrete  continuous", *rows]


def _detect(args: Namespace, labelled: Iterable[Photo]) -> tuple[list[Photo], list[Detections]]:
    labelled = list(labelled)
    if args.output:
        files.refuse_overwriting([args.output], [*(photo.path for photo in labelled), *model_inputs(args)])
    loaded = load_calibrated(args)
    photos = unseen(labelled, as_model(loaded).photos, unique_names=args.kind == "wider")
    threshold = EVALUATION_THRESHOLD if args.threshold is None else args.threshold
    with make_detector(args, loaded, threshold=threshold) as detector:
        return photos, detect_all(detector, photos)
