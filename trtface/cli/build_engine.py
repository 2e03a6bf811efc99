"""`trtface build-engine`."""

import logging
from argparse import Namespace

from trtface import files
from trtface.backends.choice import as_model, load_model
from trtface.cli.common import calibration_settings, is_calibration_file, model_inputs
from trtface.deploy.build import build_engine
from trtface.engine.builder import Builder
from trtface.engine.folder import check_replaceable
from trtface.graph.calibration import Calibration
from trtface.media.sources import sample

log = logging.getLogger("trtface")


def run(args: Namespace) -> None:
    if args.output is None:
        args.usage_error("name the engine folder with -o, or with `output` in the recipe")
    check_replaceable(args.output)
    files.refuse_overwriting(args.output.glob("*"), model_inputs(args))
    model, settings, photos = as_model(load_model(args.model)), calibration_settings(args), []
    if args.calib and is_calibration_file(args.calib):
        model = model.calibrated(Calibration.load(args.calib))
    elif args.calib:
        photos = sample([args.calib], settings.size, settings.most_photos)
    precision = "int8" if photos and args.precision == "auto" else model.gpu_precision(args.precision)

    builder = Builder(args.device, args.compute_capability, args.workspace_mb)
    manifest = build_engine(model, precision, photos, settings, builder, args.output).manifest
    target = manifest.gpu or f"RTX cards of compute capability {manifest.compute_capability or '8.0 and up'}"
    log.info(
        f"Wrote {args.output}: {model.spec.network}, {precision.upper()}, {args.size[0]}x{args.size[1]}, for {target}"
    )
    if manifest.calibration and manifest.calibration.float_layers:
        log.info(f"Kept in FP16: {', '.join(manifest.calibration.float_layers)}")
    for check in manifest.checks:
        log.info(f"Checked {check}")
    if not builder.gpu:
        log.info("The plan has not been run: that needs such a GPU, and pycuda.")
