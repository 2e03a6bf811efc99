"""The engine for any image size that a Detector uses when it is given a model and not an engine folder."""

import logging
from functools import partial

from trtface.constants import BUNDLED_PHOTO, DEFAULT_MAX_LOSS
from trtface.engine.builder import Builder, Options
from trtface.engine.cache import cached_engine
from trtface.engine.folder import Engine
from trtface.engine.gpu import Gpu
from trtface.engine.tensorrt import BuildError, TensorRT
from trtface.graph.model import Model
from trtface.images import read_image


def automatic_engine(
    model: Model, asked: str, tensorrt: TensorRT, gpu: Gpu, options: Options, max_loss: float = DEFAULT_MAX_LOSS
) -> Engine:
    """From the cache, or else built, proven against the CPU, and cached. `auto` takes FP16 if INT8 fails."""
    best = model.gpu_precision(asked, gpu.fast_int8)
    precisions = (best, "fp16") if (asked, best, model.precision) == ("auto", "int8", "fp32") else (best,)

    def build() -> Engine:
        from trtface.backends.fp32_check import Fp32Check  # a start that finds its engine needs no CPU runtime

        builder = Builder(options)
        # The whole photo has another shape than the views of it, so the plan is proven on both.
        fp32 = Fp32Check(model, [read_image(BUNDLED_PHOTO)], size=None)
        prove = partial(fp32.prove, tensorrt=tensorrt, gpu=gpu, max_loss=max_loss)
        for precision in precisions[:-1]:
            try:
                return builder.build(model, precision, None, prove)
            except BuildError as error:
                logging.getLogger("trtface").warning(f"{error.cause}\nBuilding an FP16 engine in place of INT8.")
        return builder.build(model, precisions[-1], None, prove)

    return cached_engine(model, precisions, tensorrt, gpu, options.batch, build)
