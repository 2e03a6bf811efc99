"""`trtface build-engine`."""

import logging
from argparse import Namespace

from trtface import files
from trtface.backends.automatic_engine import automatic_engine
from trtface.backends.choice import as_model, load_model
from trtface.cli.common import calibration_settings, is_calibration_file, model_inputs
from trtface.constants import DEFAULT_MAX_FACES
from trtface.deploy.build import build_engine
from trtface.engine.builder import Builder, Options
from trtface.engine.folder import check_replaceable
from trtface.engine.gpu import Gpu
from trtface.engine.tensorrt import MAINLINE, RTX, TensorRT
from trtface.geometry.postprocess import Selection
from trtface.graph.calibration import Calibration
from trtface.graph.spec import ModelSpec
from trtface.media.sampling import sample

log = logging.getLogger("trtface")


def run(args: Namespace) -> None:
    if args.cache and (args.plugin or args.compute_capability or args.unchecked):
        args.usage_error(
            "--cache builds and checks the engine that a Detector on this device uses, "
            "so it cannot be combined with --plugin, --compute-capability or --unchecked"
        )
    if not (args.output or args.cache):
        args.usage_error("name the engine folder with -o, or with `output` in the recipe; or use --cache")
    if not args.plugin and (args.threshold, args.nms_iou, args.max_faces) != (None, None, None):
        args.usage_error("--threshold, --nms-iou and --max-faces need --plugin; without it, give them to `detect`")
    (_fill_cache if args.cache else _write_folder)(args)


def _write_folder(args: Namespace) -> None:
    check_replaceable(args.output)
    files.refuse_overwriting(args.output.glob("*"), model_inputs(args))
    model = as_model(load_model(args.model))
    args.size = model.spec.runnable(args.size)
    settings, photos = calibration_settings(args), []
    if args.calib and is_calibration_file(args.calib):
        model = model.calibrated(Calibration.load(args.calib))
    elif args.calib:
        photos = sample([args.calib], settings.size, settings.most_photos)

    plugin = _plugin(args, model.spec) if args.plugin else None
    builder = Builder(Options(args.device, args.batch, args.compute_capability, args.workspace_mb, plugin))
    fast_int8 = not builder.gpu or builder.gpu.fast_int8
    from_photos = photos and fast_int8 and args.precision == "auto"
    precision = "int8" if from_photos else model.gpu_precision(args.precision, fast_int8)
    manifest = build_engine(model, precision, photos, settings, builder, args.output).manifest
    size = "{}x{}".format(*args.size)
    log.info(f"Wrote {args.output}: {model.spec.network}, {precision.upper()}, {size}, for {manifest.target}")
    if manifest.calibration and manifest.calibration.float_layers:
        log.info(f"Kept in FP16: {', '.join(manifest.calibration.float_layers)}")
    for check in manifest.checks:
        log.info(f"Checked {check}")
    if not builder.gpu:
        log.info("No GPU has run this plan. To check it, run `trtface selftest --model DIR` on the target device.")
    elif args.unchecked:
        log.warning("The plan has not been compared with FP32, because of --unchecked.")


def _plugin(args: Namespace, spec: ModelSpec) -> Selection:
    threshold = spec.threshold if args.threshold is None else args.threshold
    nms_iou = spec.nms_iou if args.nms_iou is None else args.nms_iou
    return Selection(threshold, nms_iou, args.max_faces or DEFAULT_MAX_FACES, spec.nms_margin)


def _fill_cache(args: Namespace) -> None:
    if args.calib and not is_calibration_file(args.calib):
        args.usage_error(
            "with --cache, --calib must be a file from `trtface calibrate`; give the Detector the same file"
        )
    model = as_model(load_model(args.model))
    if args.calib:
        model = model.calibrated(Calibration.load(args.calib))
    gpu, options = Gpu(args.device), Options(args.device, args.batch, workspace_mb=args.workspace_mb)
    engine = automatic_engine(model, args.precision, TensorRT(MAINLINE, RTX), gpu, options, args.max_loss)
    log.info(f"The {engine.manifest.precision.upper()} engine is in {engine.folder}")
    for check in engine.manifest.checks:
        log.info(f"Checked {check}")
