"""`trtface export`."""

import logging
from argparse import Namespace

from trtface import files
from trtface.backends.choice import as_model
from trtface.cli.common import load_calibrated, model_inputs
from trtface.graph.qdq_styles import TENSORRT


def run(args: Namespace) -> None:
    if args.output.suffix.lower() != ".onnx":
        args.usage_error(f"the output's name must end in .onnx, and {args.output} does not")
    files.refuse_overwriting([args.output], model_inputs(args))
    model = as_model(load_calibrated(args)).reduced(args.precision, TENSORRT)
    files.write_bytes(args.output, model.to_bytes())
    logging.getLogger("trtface").info(f"Wrote {args.output}: {model.spec.network} in {model.precision.upper()}")
