"""`trtface label`."""

import logging
from argparse import Namespace
from contextlib import ExitStack

from trtface import files, images
from trtface.backends.choice import load_model
from trtface.cli.common import load_calibrated, make_detector, model_inputs
from trtface.detector import Detector
from trtface.errors import TrtfaceError
from trtface.labelling.run import frames_folder, label_files
from trtface.labelling.sheet import least_sure_sheet
from trtface.labelling.teacher import Teacher
from trtface.labels.coco import read_coco
from trtface.media.sampling import expand

log = logging.getLogger("trtface")

_SETTINGS = ("every", "max_side", "min_face", "max_face", "nms_iou", "multi_scale")


def run(args: Namespace) -> int:
    if args.output.suffix.lower() != ".json":
        args.usage_error(f"the output's name must end in .json, and {args.output} does not")
    if args.output.exists():  # someone may have corrected it by hand
        raise TrtfaceError(f"{args.output} exists already.", "Delete it, or choose another output path.")
    own_frames = frames_folder(args.output).absolute()
    paths = [path for path in expand(args.sources) if own_frames not in path.absolute().parents]
    if args.sheet:
        images.format_of(args.sheet)
        files.refuse_overwriting([args.sheet], [*paths, *model_inputs(args)])

    loaded = load_calibrated(args)
    sure = loaded.spec.threshold if args.threshold is None else args.threshold
    doubtful = min(sure, loaded.spec.hiding_threshold if args.doubtful is None else args.doubtful)
    with ExitStack() as opened:
        detector = opened.enter_context(make_detector(args, loaded, threshold=doubtful / 2))
        student = opened.enter_context(_student(args)) if args.mine else None
        about = {
            "description": "Model-labelled faces, made by `trtface label`",
            "model": loaded.spec.network,
            "weights_sha256": loaded.spec.weights_sha256,
            "precision": detector.precision,
            "threshold": sure,
            "doubtful": doubtful,
            "mine": args.mine,
        } | {name: getattr(args, name) for name in _SETTINGS}
        try:
            failures = label_files(paths, Teacher(detector, sure, doubtful, student), args.every, about, args.output)
        except KeyboardInterrupt:
            log.info("\nRun the same command again to go on from here.")
            raise

    photos = read_coco(args.output, args.output.parent, None)
    ignored = sum(int(photo.ignored.sum()) for photo in photos)
    faces = sum(len(photo.boxes) for photo in photos) - ignored
    log.info(f"Wrote {args.output}: {faces} faces in {len(photos)} pictures, and {ignored} doubtful boxes to ignore")
    if args.sheet:
        images.write_image(args.sheet, least_sure_sheet(photos, sure))
        log.info(f"Wrote the least sure labels to {args.sheet}")
    return 1 if failures else 0


def _student(args: Namespace) -> Detector:
    model = load_model(args.mine)
    settings = {"backend": args.backend, "threads": args.threads, "device": args.device}
    return Detector(model, threshold=model.spec.hiding_threshold, **settings)
