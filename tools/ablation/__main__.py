"""Repeats the paper's ablation on `slim`. Run: `python -m tools.ablation TRAINING_LABELS WIDER_VAL`."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from tools.ablation.matches import plot_matches
from tools.ablation.variants import VARIANTS
from trtface import Detector
from trtface.constants import EVALUATION_THRESHOLD
from trtface.graph.model import Model
from trtface.labels.reader import read_labels
from trtface.measure import wider
from trtface.measure.evaluation import detect_all, unseen
from trtface.measure.precision_recall import curves
from trtface.training.loop import Run

# The change in easy, medium and hard AP when each detection layer is removed, by stride.
REMOVED_IN_PAPER = {
    4: (0.003, 0.005, -0.247),
    8: (-0.006, -0.206, -0.087),
    16: (-0.258, -0.122, -0.041),
    32: (-0.102, -0.050, -0.018),
    64: (-0.032, -0.015, -0.006),
    128: (-0.014, -0.007, -0.002),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.ablation", description=__doc__)
    parser.add_argument("labels", type=Path, help="as for `trtface train`")
    parser.add_argument("validation", type=Path, help="as for `trtface eval wider`")
    parser.add_argument("--steps", type=int, default=2500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    parser.add_argument("-o", "--output", type=Path, default=Path("build/ablation"), help="a run resumes from here")
    args = parser.parse_args()
    photos, truths = read_labels(args.labels), wider.read_validation_set(args.validation)
    plot_matches(photos, args.output / "matches.png")

    def scores(model: Model) -> np.ndarray:
        kept = unseen(truths, model.photos, unique_names=True)
        with Detector(
            model, backend="cpu", threshold=EVALUATION_THRESHOLD, max_side=0, threads=args.threads
        ) as detector:
            found = detect_all(detector, kept)
        return np.array([curve.average_precision for curve in curves([truths[each] for each in kept], found).values()])

    print("| | Ours | The paper's |\n|---|---|---|")
    for variant in VARIANTS:
        model = Model.from_checkpoint(
            variant.trained(photos, Run(args.steps, seed=args.seed, threads=args.threads), args.output)
        )
        whole = scores(model)
        print(f"| {variant.name} | {_row(whole, '.3f')} | {_row(variant.in_paper, '.3f')} |", flush=True)
    for stride, in_paper in REMOVED_IN_PAPER.items():
        levels = tuple(level for level in model.spec.levels if level.stride != stride)
        change = scores(replace(model, spec=replace(model.spec, levels=levels))) - whole
        print(f"| without stride {stride} | {_row(change, '+.3f')} | {_row(in_paper, '+.3f')} |", flush=True)


def _row(values: np.ndarray | tuple[float, ...], form: str) -> str:
    return " / ".join(format(value, form) for value in values)


if __name__ == "__main__":
    main()
