"""A model: its ONNX graph, with what is needed to run it and to reduce its precision."""

import base64
import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from trtface import files, records
from trtface.constants import BUNDLED_CALIBRATION, BUNDLED_MODEL, BUNDLED_WEIGHTS
from trtface.errors import TrtfaceError
from trtface.graph.calibration import Calibration
from trtface.graph.export import export
from trtface.graph.precision import to_fp16, to_int8
from trtface.graph.qdq_styles import QdqStyle
from trtface.graph.spec import ModelSpec, upgrade_spec
from trtface.networks.checkpoint import Checkpoint
from trtface.networks.imported import import_graph
from trtface.networks.seen import SeenPhotos

FORMAT = 2
EXPORTED_FOR_OTHERS = "trtface.standalone"  # marks a graph of a fixed shape, which trtface itself does not run
_EXPORT_AGAIN = "Make it with `trtface export CHECKPOINT -o FILE.onnx`."


@dataclass(frozen=True)
class _Metadata:
    spec: ModelSpec
    precision: str


@dataclass(frozen=True, eq=False)
class Model:
    graph: onnx.ModelProto
    spec: ModelSpec
    precision: str = "fp32"
    calibration: Calibration | None = None
    photos: SeenPhotos = field(default_factory=SeenPhotos)

    def calibrated(self, calibration: Calibration) -> "Model":
        if calibration.weights_sha256 != self.spec.weights_sha256:
            raise TrtfaceError(
                "That calibration was made for other weights.", "Run `trtface calibrate` with this model."
            )
        if self.precision != "fp32":
            raise TrtfaceError(f"This model is {self.precision} already.", "Calibrate its checkpoint or FP32 export.")
        return replace(self, calibration=calibration)

    def gpu_precision(self, asked: str, fast_int8: bool = True) -> str:
        """`auto` means the fastest that this model and the GPU can give."""
        if asked != "auto":
            return asked
        return self.precision if self.precision != "fp32" else "int8" if self.calibration and fast_int8 else "fp16"

    def reduced(self, precision: str, qdq_style: QdqStyle) -> "Model":
        """This model with `precision` written into its graph."""
        if precision == self.precision:
            return self
        if self.precision != "fp32":
            raise TrtfaceError(
                f"This model was exported as {self.precision}, so it cannot give {precision}.",
                "Use its checkpoint or FP32 export.",
            )
        if precision == "fp16":
            return replace(self, graph=to_fp16(self.graph), precision=precision)
        if self.calibration is None:
            raise TrtfaceError(
                "INT8 needs activation ranges, and only the bundled model comes with them.",
                "Add `--calib PHOTOS`, or a file from `trtface calibrate`.",
            )
        return replace(self, graph=to_int8(self.graph, self.calibration, qdq_style), precision=precision)

    def to_bytes(self) -> bytes:
        """One self-contained ONNX file."""
        metadata = {
            "trtface": records.dumps(_Metadata(self.spec, self.precision), FORMAT),
            "trtface.photos": json.dumps(sorted(self.photos)),
            "trtface.model_labelled": base64.b64encode(self.photos.model_labelled).decode(),
        }
        if self.calibration:
            metadata["trtface.calibration"] = self.calibration.dumps()
        graph = onnx.ModelProto()
        graph.CopyFrom(self.graph)
        onnx.helper.set_model_props(graph, metadata)
        return bytes(graph.SerializeToString())

    @staticmethod
    def from_bytes(data: bytes, path: Path) -> "Model":
        try:
            graph = onnx.load_model_from_string(data)
            metadata = {each.key: each.value for each in graph.metadata_props}
            # External data would let a file read others on this machine.
            tensors = [*graph.graph.initializer, *(each.t for node in graph.graph.node for each in node.attribute)]
            if any(each.external_data for each in tensors):
                raise TrtfaceError(f"{path} keeps its weights in other files.", "Save it as one self-contained file.")
            onnx.checker.check_model(data)
            if EXPORTED_FOR_OTHERS in metadata:
                raise TrtfaceError(
                    f"{path} was exported at a fixed size, for other programs to run.",
                    "Name the model that it came from.",
                )
            if "trtface" not in metadata:
                return Model.from_checkpoint(_imported(graph, path))
            named = frozenset(map(tuple, json.loads(metadata["trtface.photos"])))
            photos = SeenPhotos(named, base64.b64decode(metadata.get("trtface.model_labelled", "")))
        except (DecodeError, onnx.checker.ValidationError, KeyError, ValueError) as error:
            raise TrtfaceError(f"{path} is cut short or damaged.", "Copy or export it again.") from error
        header = records.loads(
            _Metadata, metadata["trtface"], FORMAT, path, _EXPORT_AGAIN, lambda fields: upgrade_spec(fields["spec"])
        )
        ranges = metadata.get("trtface.calibration")
        return Model(graph, header.spec, header.precision, Calibration.loads(ranges, path) if ranges else None, photos)

    @staticmethod
    def from_checkpoint(checkpoint: Checkpoint) -> "Model":
        network = checkpoint.network
        digest = hashlib.sha256(network.name.encode())
        for name in sorted(checkpoint.weights):
            digest.update(checkpoint.weights[name].tobytes())
        spec = ModelSpec(**vars(network.contract), weights_sha256=digest.hexdigest())
        return Model(export(checkpoint), spec, photos=checkpoint.photos)

    @staticmethod
    def load(source: files.PathLike) -> "Model":
        """From "slim", a checkpoint or an ONNX file."""
        if source == BUNDLED_MODEL:
            return Model.load(BUNDLED_WEIGHTS).calibrated(Calibration.load(BUNDLED_CALIBRATION))
        path = Path(source)
        if not path.exists():
            raise TrtfaceError(
                f"There is no model at {path}.",
                f"Name `{BUNDLED_MODEL}`, a checkpoint, an ONNX file or an engine folder; docs/vgg16.md says where to "
                "get the paper's weights.",
            )
        if path.suffix.lower() == ".onnx":
            return Model.from_bytes(files.read_bytes(path), path)
        return Model.from_checkpoint(Checkpoint.load(path))


def _imported(graph: onnx.ModelProto, path: Path) -> Checkpoint:
    try:
        checkpoint = import_graph(graph.graph)
    except (LookupError, ValueError) as error:
        raise TrtfaceError(
            f"{path} is not a model that trtface knows.",
            "Use an ONNX file from `trtface export`, or SCRFD's or YuNet's as their makers publish it.",
        ) from error
    if not all(np.isfinite(array).all() for array in checkpoint.weights.values()):
        raise TrtfaceError(f"{path} holds weights that are not finite.", "Download it again.")
    return checkpoint
