"""`trtface fit-search`."""

import logging
from argparse import Namespace

from trtface import files, images
from trtface.constants import BUNDLED_SEARCH
from trtface.errors import TrtfaceError, import_extra
from trtface.labels.reader import read_labels
from trtface.progress import progress


def run(args: Namespace) -> None:
    import_extra("numba", "active")
    from trtface.backends.active.paper.cascade import Cascade
    from trtface.backends.active.paper.fit import fit
    from trtface.backends.active.paper.model import SearchModel

    if args.output.suffix != ".safetensors":
        args.usage_error(f"the output's name must end in .safetensors, and {args.output} does not")
    if args.output.exists() and b"trtface.search" not in files.read_bytes(args.output, 4096):
        raise TrtfaceError(f"{args.output} exists, and is no search model.", "Choose another output path.")
    photos = read_labels(args.path, args.images, args.classes)
    files.refuse_overwriting([args.output], [args.path, *(photo.path for photo in photos)])
    cascade = Cascade.read(args.cascade) if args.cascade else SearchModel.load(BUNDLED_SEARCH).cascade
    pairs = (
        (images.read_image(each.path), each.boxes[~each.ignored]) for each in progress(photos, "fitting", "photos")
    )
    model, faces = fit(pairs, cascade)
    model.save(args.output)
    logging.getLogger("trtface").info(f"Wrote {args.output}: fitted to {faces} faces. Use it with --search-model.")
