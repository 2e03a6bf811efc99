"""`trtface calibrate`."""

import logging
from argparse import Namespace
from dataclasses import replace

from trtface import files
from trtface.backends.choice import as_model, load_model
from trtface.cli.common import calibration_settings, model_inputs
from trtface.deploy.calibrate import calibrate
from trtface.graph.qdq_styles import TENSORRT
from trtface.media.sampling import expand, sample

log = logging.getLogger("trtface")


def run(args: Namespace) -> None:
    files.refuse_overwriting([args.output], [*args.sources, *expand(args.sources), *model_inputs(args)])
    model = as_model(load_model(args.model))
    args.size = model.spec.runnable(args.size)
    settings = calibration_settings(args)
    calibration, fp32 = calibrate(model, sample(args.sources, settings.size, settings.most_photos), settings)
    if fp32:
        half = fp32.compare(model.reduced("fp16", TENSORRT))
        calibration = replace(calibration, comparisons=calibration.comparisons | {"fp16": half})
    calibration.save(args.output)
    log.info(f"Wrote {args.output}: {calibration.method} ranges from {calibration.photos} photos")
    for precision, comparison in calibration.comparisons.items():
        log.info(f"{precision.upper()} against FP32: {comparison}")
