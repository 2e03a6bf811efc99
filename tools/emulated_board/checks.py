"""What an owner does on a new board, with the results that this machine's CPU gives for the same input."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from tools.emulated_board.board import EmulatedBoard
from trtface import Detections
from trtface.backends.fp32_check import acceptable
from trtface.constants import BUNDLED_WEIGHTS, DEFAULT_MAX_LOSS
from trtface.graph.calibration import Calibration
from trtface.graph.comparison import Tally, difference, search_threshold
from trtface.graph.model import Model
from trtface.graph.precision import convolutions, count_precisions

_OPTIMISE = """
import sys
from trtface.graph import model, runtimes
library = runtimes.import_onnxruntime()
options = library.SessionOptions()
options.optimized_model_filepath, options.intra_op_num_threads = sys.argv[1], 1
graph = model.Model.load("slim").reduced("int8", runtimes.native_runtime().qdq_style).graph
library.InferenceSession(graph.SerializeToString(), options)
"""


@dataclass(frozen=True)
class Checks:
    """Each gives a line about what it found, or raises. They run in the order written."""

    board: EmulatedBoard
    photos: Path
    video: Path
    folder: Path  # for outputs
    size: str  # of the calibration

    def doctor(self) -> str:
        findings = json.loads(self._trtface("doctor", "--json"))
        assert findings["CPU cores"]["found"] == f"{self.board.online} of {self.board.present} online", findings
        libraries = {name: findings[name] for name in ("OpenCV", "ONNX Runtime")}
        assert not any(each["fix"] for each in libraries.values()), libraries
        return ", ".join(f"{name} {each['found']}" for name, each in libraries.items())

    def integer_convolutions(self) -> str:
        """All but the heads, whose outputs are floats."""
        self.board.python("-c", _OPTIMISE, path := self.folder / "optimised.onnx")
        fused, model = sum(node.op_type == "QLinearConv" for node in onnx.load(path).graph.node), Model.load("slim")
        assert fused == len(convolutions(model.graph)) - len(model.spec.levels), fused
        return f"{fused} of {len(convolutions(model.graph))}"

    def demo(self) -> str:
        return self._same_faces("demo", "-o", self.folder / "demo.jpg")

    def calibrate(self) -> str:
        self._trtface("calibrate", self.photos, "--model", BUNDLED_WEIGHTS, "--size", self.size, "-o", self._ranges)
        return str(Calibration.load(self._ranges).comparisons["int8"])

    def export(self) -> str:
        path = self.folder / "int8.onnx"
        self._trtface("export", "--precision", "int8", "--calib", self._ranges, "-o", path)
        counts = count_precisions(Model.load(path).graph)
        assert counts.get("int8"), counts
        return f"convolutions by precision: {counts}"

    def detect(self) -> str:
        return self._same_faces("detect", self.photos, self.video, "--precision", "int8", "--calib", self._ranges)

    @property
    def _ranges(self) -> Path:
        return self.folder / "ranges.json"

    def _trtface(self, *arguments: object) -> str:
        return self.board.python("-m", "trtface", *arguments)

    def _same_faces(self, *arguments: object) -> str:
        threshold, tally = Model.load("slim").spec.threshold, Tally()
        words = [*map(str, arguments), "--json", "--backend", "cpu", "--threshold", str(search_threshold(threshold))]
        here = subprocess.run([sys.executable, "-m", "trtface", *words], capture_output=True, text=True, check=True)
        for pair in zip(here.stdout.splitlines(), self._trtface(*words).splitlines(), strict=True):
            tally.add(difference(*map(_faces, pair), (threshold, threshold)))
        comparison = tally.comparison()
        assert acceptable(comparison, DEFAULT_MAX_LOSS, fewest_faces=1), comparison
        return f"against this machine, {comparison}"


def _faces(line: str) -> Detections:
    faces = json.loads(line)["faces"]
    boxes, scores = (np.array([face[name] for face in faces], np.float32) for name in ("box", "score"))
    return Detections(boxes.reshape(-1, 4), scores)
