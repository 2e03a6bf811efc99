"""`trtface bench`."""

import json
import logging
from argparse import Namespace
from itertools import product

from trtface import files
from trtface.cli.common import detector_keywords, load_calibrated, model_inputs
from trtface.constants import PERCENTILES
from trtface.latency import display, runs
from trtface.latency.gate import Gate, Outcome
from trtface.latency.measurement import Measurement
from trtface.latency.timing import Subject, measure, read_photos
from trtface.measure.plots import check_plottable
from trtface.media.sampling import expand

log = logging.getLogger("trtface")


def run(args: Namespace) -> int:
    budgets = {name: budget for name in PERCENTILES if (budget := getattr(args, f"max_{name}")) is not None}
    cases = list(product(args.sizes or [None], args.precisions or [args.precision], args.batches or [args.batch]))
    if args.save and (args.baseline or budgets):
        args.usage_error("--save makes a baseline and judges nothing; run the gate by itself")
    if len(cases) > 1 and (args.save or args.baseline or budgets):
        args.usage_error("a baseline or a budget is for one size, precision and batch, and not for a sweep")
    outputs = [each for each in (args.save, args.output) if each]
    files.refuse_overwriting(outputs, [*expand(args.sources), *model_inputs(args), *filter(None, [args.baseline])])
    if args.save:
        runs.check_replaceable(args.save, args.force)
    if args.output:
        check_plottable(args.output)
    gate = Gate(Measurement.load(args.baseline) if args.baseline else None, budgets, args.tolerance)

    model, measurements, verdict = load_calibrated(args), [], None
    for size, precision, batch in cases:
        keywords = detector_keywords(args) | {"precision": precision, "batch": batch}
        subject = Subject(model, read_photos(args.sources, size), keywords)
        if args.save:
            measurement, verdict = runs.record(subject, args.save, args.seconds)
        elif args.baseline or budgets:
            measurement, verdict = runs.guard(subject, gate, args.seconds)
        else:
            measurement = measure(subject, args.seconds)
        measurements.append(measurement)
        if args.json:
            judged = {"verdict": verdict.outcome.name.lower(), "reason": verdict.reason} if verdict else {}
            print(json.dumps(json.loads(measurement.dumps()) | judged), flush=True)

    if not args.json:
        print(display.table(measurements))
    if args.output:
        display.plot(measurements, args.output)
        log.info(f"Wrote {args.output}")
    if verdict is None:
        return 0
    (log.info if args.json else print)(str(verdict))
    return int(Outcome.FAILED if args.strict and verdict.outcome else verdict.outcome)
