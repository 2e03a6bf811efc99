"""`trtface fit-search`."""

import logging
from argparse import Namespace
from contextlib import closing

from trtface import files, images
from trtface.constants import BUNDLED_ANSWERS, BUNDLED_SEARCH
from trtface.errors import TrtfaceError, import_extra
from trtface.progress import progress

_MOST_PHOTOS, _LARGEST_PHOTO = 300, (1280, 1280)


def run(args: Namespace) -> None:
    if args.output.suffix != ".safetensors":
        args.usage_error(f"the output's name must end in .safetensors, and {args.output} does not")
    if args.model and (args.cascade or args.images or args.classes):
        args.usage_error("--cascade, --images and --classes are for the cascade, so they cannot go with --model")
    if args.output.exists() and b"trtface.search" not in files.read_bytes(args.output, 4096):
        raise TrtfaceError(f"{args.output} exists, and is no search model.", "Choose another output path.")
    faces = _fit_network(args) if args.model else _fit_cascade(args)
    logging.getLogger("trtface").info(f"Wrote {args.output}: fitted to {faces} faces. Use it with --search-model.")


def _fit_network(args: Namespace) -> int:
    from trtface.backends.active.answers import Answers
    from trtface.backends.active.fit import fit
    from trtface.backends.choice import as_model, load_model
    from trtface.backends.cpu import CpuBackend
    from trtface.geometry.planner import Coverage
    from trtface.geometry.postprocess import Selection
    from trtface.media.sampling import sample

    model = as_model(load_model(args.model))
    photos = (each.image for each in progress(sample([args.path], _LARGEST_PHOTO, _MOST_PHOTOS), "fitting", "photos"))
    with closing(CpuBackend(model, "auto", Selection.for_model(model.spec, None, None, None), Coverage())) as cpu:
        answers, faces = fit(photos, cpu, Answers.load(BUNDLED_ANSWERS))
    answers.save(args.output)
    return faces


def _fit_cascade(args: Namespace) -> int:
    import_extra("numba", "active")
    from trtface.backends.active.paper.cascade import Cascade
    from trtface.backends.active.paper.fit import fit
    from trtface.backends.active.paper.model import SearchModel
    from trtface.labels.reader import read_labels

    photos = read_labels(args.path, args.images, args.classes)
    files.refuse_overwriting([args.output], [args.path, *(photo.path for photo in photos)])
    cascade = Cascade.read(args.cascade) if args.cascade else SearchModel.load(BUNDLED_SEARCH).cascade
    pairs = (
        (images.read_image(each.path), each.boxes[~each.ignored]) for each in progress(photos, "fitting", "photos")
    )
    model, faces = fit(pairs, cascade)
    model.save(args.output)
    return faces
