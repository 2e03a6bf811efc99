"""Faces in an archive of photos, on a Ray cluster. Run: `python examples/ray_data.py PHOTOS OUTPUT_FOLDER`.

It needs `pip install 'ray[data]'`, and trtface on every node. PHOTOS must be a folder that all nodes can read.
"""

import os
import sys
from pathlib import Path

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"  # Ray would report to its makers

import numpy as np
import ray

import trtface
from trtface.images import SUFFIXES


class FindFaces:
    """One for each worker. Unpickling the detector opens it there, once."""

    def __init__(self, detector: trtface.Detector) -> None:
        self.detector = detector

    def __call__(self, row: dict) -> dict:
        try:
            faces, error = self.detector(row["item"]), ""
        except trtface.TrtfaceError as failure:  # one bad photo must not end the job
            faces, error = trtface.Detections(np.zeros((0, 4)), np.zeros(0)), str(failure)
        return {"source": row["item"], "boxes": faces.boxes.tolist(), "scores": faces.scores.tolist(), "error": error}


def main(photos: str, output: str) -> None:
    paths = [str(path) for path in Path(photos).absolute().rglob("*") if path.suffix.lower() in SUFFIXES]
    ray.init(include_dashboard=False)
    workers = ray.data.ActorPoolStrategy(min_size=1, max_size=max(1, int(ray.cluster_resources()["CPU"]) - 1))
    detector = trtface.Detector(backend="cpu", threads=1)
    found = ray.data.from_items(paths).map(FindFaces, fn_constructor_args=[detector], compute=workers)
    found.write_json(os.path.abspath(output))


if __name__ == "__main__":
    main(*sys.argv[1:])
