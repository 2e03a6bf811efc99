"""`trtface export`."""

import logging
from argparse import Namespace
from pathlib import Path

from trtface import files
from trtface.backends.choice import as_model
from trtface.cli.common import load_calibrated, model_inputs
from trtface.constants import DEFAULT_SIZE
from trtface.deploy.serving import TRITON_MODEL, deepstream_files, triton_files
from trtface.errors import TrtfaceError
from trtface.geometry.postprocess import Selection
from trtface.graph.qdq_styles import TENSORRT
from trtface.graph.standalone import standalone


def run(args: Namespace) -> None:
    final, deepstream = args.with_nms or bool(args.server), args.server == "deepstream"
    if not final and (args.threshold, args.nms_iou, args.max_faces) != (None, None, None):
        args.usage_error("--threshold, --nms-iou and --max-faces are built in only with --with-nms")
    output = _checked_output(args)
    precision = args.precision or ("fp16" if deepstream else "fp32")
    model = as_model(load_calibrated(args))
    if not (deepstream and precision == "fp16"):
        model = model.reduced(precision, TENSORRT)

    if final or args.size or args.batch or args.planar:
        selection = Selection.for_model(model.spec, args.threshold, args.nms_iou, args.max_faces)
        layout = args.size or DEFAULT_SIZE, args.batch or 1, args.planar or deepstream
        graph = standalone(model, *layout, selection if final else None)
        if args.server:
            contents = deepstream_files(graph, precision, selection.threshold) if deepstream else triton_files(graph)
            files.write_folder(output, contents)
        else:
            files.write_bytes(output, graph.SerializeToString())
    else:
        files.write_bytes(output, model.to_bytes())
    logging.getLogger("trtface").info(f"Wrote {output}: {model.spec.network} in {precision.upper()}")


def _checked_output(args: Namespace) -> Path:
    output: Path = args.output / TRITON_MODEL if args.server == "triton" else args.output
    if not args.server:
        if output.suffix.lower() != ".onnx":
            args.usage_error(f"the output's name must end in .onnx, and {output} does not")
        files.refuse_overwriting([output], model_inputs(args))
    elif output.exists() and (not output.is_dir() or output.samefile(".") or any(output.iterdir())):
        raise TrtfaceError(f"{output} exists, and may hold your own changes.", "Delete it, or name a new folder.")
    return output
