"""`trtface detect`."""

import json
import logging
from argparse import Namespace
from pathlib import Path

import numpy as np

from trtface import files, images
from trtface.cli.common import load_calibrated, make_detector, model_inputs
from trtface.detections import Detections
from trtface.errors import TrtfaceError
from trtface.media.drawing import draw_faces

log = logging.getLogger("trtface")


def run(args: Namespace) -> int:
    sources = _expand(args.sources)
    outputs = _outputs(sources, args) if args.output else {}
    files.refuse_overwriting(outputs.values(), [*sources, *model_inputs(args)])
    failures = 0
    with make_detector(args, load_calibrated(args)) as detector:
        for source in sources:
            try:
                image = images.read_image(source)
                faces = detector(image)
                print(_as_json(source, image, faces) if args.json else _as_text(source, faces), flush=True)
                if outputs:
                    draw_faces(image, faces)
                    images.write_image(outputs[source], image)
            except TrtfaceError as error:
                log.error(f"error: {error}")
                failures += 1
    if outputs and failures < len(sources):
        log.info(f"Wrote {args.output if len(outputs) > 1 else outputs.popitem()[1]}")
    return int(failures > 0)


def _expand(sources: list[Path]) -> dict[Path, Path]:
    """Each image, with its name inside an output folder."""
    found = {}
    for source in sources:
        if not source.is_dir():
            found[source] = Path(source.name)
        elif paths := files.find(source, images.SUFFIXES):
            found |= {path: path.relative_to(source) for path in paths}
        else:
            raise TrtfaceError(f"{source} holds no images. Check the path.")
    return found


def _outputs(sources: dict[Path, Path], args: Namespace) -> dict[Path, Path]:
    output: Path = args.output
    if output.suffix and not output.is_dir() and (len(sources) == 1 or output.suffix.lower() in images.SUFFIXES):
        if len(sources) > 1:
            raise TrtfaceError(f"{len(sources)} images cannot all be drawn into {output}. Name a folder after -o.")
        images.format_of(output)
        return dict.fromkeys(sources, output)
    owners: dict[Path, Path] = {}
    for source, name in sources.items():
        path = output / (name if name.suffix.lower() in images.SUFFIXES else f"{name}.jpg")
        if owners.setdefault(path, source) != source:
            raise TrtfaceError(f"{owners[path]} and {source} would both become {path}. Name the folder above them.")
    return {source: path for path, source in owners.items()}


def _as_json(source: Path, image: np.ndarray, faces: Detections) -> str:
    rows = zip(faces.boxes.astype(float).round(2).tolist(), faces.scores.astype(float).round(4).tolist(), strict=True)
    listed = [{"box": box, "score": score} for box, score in rows]
    height, width = image.shape[:2]
    return json.dumps({"source": str(source), "frame": 0, "width": width, "height": height, "faces": listed})


def _as_text(source: Path, faces: Detections) -> str:
    name = str(source).encode(errors="replace").decode()
    return f"{name}: {len(faces)} face{'' if len(faces) == 1 else 's'}"
