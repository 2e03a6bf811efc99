"""Other detectors, each from a BGR image to faces on one thread. They decode as their makers do, without our code."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import onnx

from trtface import Detections
from trtface.geometry.boxes import grown, nms
from trtface.geometry.passes import Pass, Size, resize, scale_size, size_of
from trtface.graph.openvino_runtime import import_openvino
from trtface.graph.runtimes import import_onnxruntime

YUNET, SCRFD = "yunet/yunet_n_dynamic.onnx", "scrfd/scrfd_2.5g_kps.onnx"
_STRIDES = (8, 16, 32)
_ANY_SIZE = (-1, -1)
_Outputs = dict[str, np.ndarray]


class Peer(ABC):
    """On OpenVINO by default, in the fastest way that we found: FP32, fed uint8, and compiled for each size."""

    usual_threshold: float
    _nms_iou: float
    _nms_margin = 0

    def __init__(self, path: Path, threshold: float | None = None, max_side: int = 0, fixed: bool = True) -> None:
        self._path, self._threshold = path, self.usual_threshold if threshold is None else threshold
        self._max_side, self._fixed = max_side, fixed
        self._networks: dict[Size, Callable[[np.ndarray], _Outputs]] = {}

    def __call__(self, image: np.ndarray) -> Detections:
        size = size_of(image)
        scaled = scale_size(size, min(1, self._max_side / max(size))) if self._max_side else size
        plan = Pass(scaled, (-(-scaled[0] // 32) * 32, -(-scaled[1] // 32) * 32))
        if (shape := plan.canvas if self._fixed else _ANY_SIZE) not in self._networks:
            self._networks[shape] = self._compile(shape)
        outputs = self._networks[shape](plan.render(resize(image, scaled)))
        levels = [self._decode(outputs, stride, plan.canvas[0] // stride) for stride in _STRIDES]
        boxes, scores, points = (np.concatenate(parts, dtype=np.float32) for parts in zip(*levels, strict=True))
        order = np.argsort(-scores)[:5000]
        kept = order[nms(grown(boxes[order], self._nms_margin), self._nms_iou, 2000)]
        return plan.place(Detections(boxes[kept], scores[kept], landmarks=points[kept]), size)

    @abstractmethod
    def _decode(self, outputs: _Outputs, stride: int, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The boxes, scores and points of one level's candidates."""

    def _normalise(self, steps) -> None:  # noqa: B027
        pass

    def _compile(self, size: Size) -> Callable[[np.ndarray], _Outputs]:
        openvino = import_openvino()
        model = openvino.Core().read_model(self._path)
        model.reshape([1, 3, size[1], size[0]])
        steps = openvino.preprocess.PrePostProcessor(model)
        steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
        steps.input().model().set_layout(openvino.Layout("NCHW"))
        self._normalise(steps.input().preprocess())
        settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        request = openvino.compile_model(steps.build(), "CPU", settings).create_infer_request()
        return lambda canvas: request.infer(canvas[None], share_inputs=True, share_outputs=True)


class YuNet(Peer):
    usual_threshold, _nms_iou = 0.6, 0.45

    def _decode(self, outputs: _Outputs, stride: int, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        squared = (outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
        cells = np.flatnonzero(squared >= self._threshold**2)
        corner, offsets = np.column_stack(np.divmod(cells, columns)[::-1]), outputs[f"bbox_{stride}"][0, cells]
        centre, half = (corner + offsets[:, :2]) * stride, np.exp(offsets[:, 2:]) * stride / 2
        points = (corner[:, None] + outputs[f"kps_{stride}"][0, cells].reshape(-1, 5, 2)) * stride
        return np.hstack([centre - half, centre + half]), np.sqrt(squared[cells]), points


class Scrfd(Peer):
    usual_threshold, _nms_iou, _nms_margin = 0.5, 0.4, 1

    def _decode(self, outputs: _Outputs, stride: int, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores, distances, points = (outputs[f"out{_STRIDES.index(stride) + part}"][0] for part in (0, 3, 6))
        anchors = np.flatnonzero(scores >= self._threshold)
        corner, distances = np.column_stack(np.divmod(anchors // 2, columns)[::-1]), distances[anchors]
        boxes = np.hstack([corner - distances[:, :2], corner + distances[:, 2:]]) * stride
        return boxes, scores[anchors, 0], (corner[:, None] + points[anchors].reshape(-1, 5, 2)) * stride

    def _normalise(self, steps) -> None:
        steps.convert_element_type(import_openvino().Type.f32).reverse_channels().mean(127.5).scale(128.0)


class ScrfdOnOnnxRuntime(Scrfd):
    """As InsightFace runs it."""

    def _compile(self, size: Size) -> Callable[[np.ndarray], _Outputs]:
        runtime, graph = import_onnxruntime(), onnx.load(self._path)
        for tensor in (*graph.graph.input, *graph.graph.output):  # the file is declared at 640x640
            tensor.type.tensor_type.ClearField("shape")
        options, names = runtime.SessionOptions(), [each.name for each in graph.graph.output]
        options.intra_op_num_threads = 1
        session = runtime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])

        def run(canvas: np.ndarray) -> _Outputs:
            blob = cv2.dnn.blobFromImage(canvas, 1 / 128, mean=(127.5,) * 3, swapRB=True)
            return dict(zip(names, session.run(names, {graph.graph.input[0].name: blob}), strict=True))

        return run


class YuNetInOpenCv:
    def __init__(self, path: Path) -> None:
        if cv2.__version__.startswith("4"):  # it needs the file of a fixed size, and resizes that itself
            path = path.with_name(path.name.replace("dynamic", "640_640"))
        self._detector = cv2.FaceDetectorYN.create(str(path), "", (640, 480), YuNet.usual_threshold, 0.45)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Rows of x, y, width, height, five points and the score."""
        self._detector.setInputSize(size_of(image))
        faces = self._detector.detect(image)[1]
        return np.zeros((0, 15)) if faces is None else faces
