"""`trtface compare`."""

import dataclasses
import json
import logging
from argparse import Namespace

from trtface import files, images
from trtface.backends.choice import load_model
from trtface.cli.common import load_calibrated, make_detector, model_inputs
from trtface.constants import ORACLES
from trtface.graph.comparison import Tally, difference, search_threshold
from trtface.measure.worst_cases import WorstCases
from trtface.media.sampling import expand, pictures
from trtface.progress import progress

log = logging.getLogger("trtface")


def run(args: Namespace) -> None:
    paths = expand(args.sources)
    if args.output:
        images.format_of(args.output)
        files.refuse_overwriting([args.output], [*paths, *model_inputs(args)])
    judged = load_calibrated(args)
    trusted = load_model(args.reference_model) if args.reference_model else judged
    before, after = (each.spec.threshold if args.threshold is None else args.threshold for each in (trusted, judged))
    own = {"backend": args.reference_backend, "precision": args.reference_precision}
    own |= {"budget_ms": None, "oracle": ORACLES[0], "search_model": None}
    if args.reference_max_side is not None:
        own["max_side"] = args.reference_max_side

    tally, worst = Tally(), WorstCases()
    with (
        make_detector(args, trusted, threshold=search_threshold(before), **own) as reference,
        make_detector(args, judged, threshold=search_threshold(after)) as candidate,
    ):
        for picture in progress(pictures(paths), "comparing", "pictures", delay=1):
            each = difference(reference(picture.image), candidate(picture.image), (before, after))
            tally.add(each)
            if args.output:
                worst.offer(picture, each)

    comparison = tally.comparison()
    names = ((args.model, candidate), (args.reference_model or args.model, reference))
    title = " against ".join(f"{model} in {each.precision} on {each.backend}" for model, each in names)
    print(json.dumps(dataclasses.asdict(comparison)) if args.json else f"{title}: {comparison}")
    if comparison.faces == 0:
        log.warning("The reference finds no faces in these pictures, so the comparison cannot show any loss.")
    if args.output:
        images.write_image(args.output, worst.sheet())
        log.info(f"Wrote {args.output}")
