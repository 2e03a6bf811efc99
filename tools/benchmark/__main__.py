"""Times every feature through every interface, beside the peers. Run it when idle: `python -m tools.benchmark DATA`."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2

from tools.benchmark import accuracy, api, commands, contenders, imported, robustness
from trtface.device.board import Board
from trtface.graph.calibration import Calibration
from trtface.graph.model import Model

PARTS = ("peers", "vgg16", "sizes", "crowds", "start-up", "folders", "videos", "imported", "accuracy")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public data sets; see CONTRIBUTING.md")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default="slim", help="the model whose accuracy is measured")
    parser.add_argument("--calib", type=Path, help="its calibration file")
    parser.add_argument(
        "--photos", type=Path, default=Path("calib/default.txt"), help="to calibrate imported models on"
    )
    args = parser.parse_args()
    cv2.setNumThreads(1)
    print(Board().processor)
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "peers": lambda: api.peers(args.data),
            "vgg16": api.vgg16,
            "sizes": lambda: api.sizes(args.data),
            "crowds": lambda: api.crowds(args.data),
            "start-up": lambda: commands.start_up(args.data, Path(folder)),
            "folders": lambda: commands.folders(args.data, Path(folder)),
            "videos": lambda: commands.videos(args.data, Path(folder)),
            "imported": lambda: imported.models(args.data, args.photos),
            "accuracy": lambda: _accuracy(args.data, args.model, args.calib),
        }
        for name in args.only:
            for line in parts[name]():
                print(line, flush=True)


def _accuracy(data: Path, name: str, calib: Path | None) -> Iterator[str]:
    model = Model.load(name).calibrated(Calibration.load(calib)) if calib else Model.load(name)
    truths = accuracy.wider_truths(data, model)
    measures = (accuracy.on_fddb, accuracy.on_mtfl, robustness.turned_faces, robustness.false_alarms)
    for label, contender in contenders.everyone(data, model).items():
        yield label
        yield from (f"  {line}" for line in accuracy.on_wider(data, truths, contender))
        yield from (f"  {line}" for measure in measures for line in measure(data, contender))
        if label == "trtface INT8":  # the peers would take minutes
            yield from (f"  {line}" for line in robustness.enlarged_scenes(data, contender))


if __name__ == "__main__":
    main()
