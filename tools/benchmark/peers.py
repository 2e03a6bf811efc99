"""Other detectors, each from a BGR image to boxes on one thread."""

from pathlib import Path

import cv2
import numpy as np

from trtface import Detections
from trtface.geometry.boxes import nms
from trtface.geometry.passes import Pass, resize, scale_size, size_of
from trtface.graph.openvino_runtime import import_openvino

_YUNET_STRIDES = (8, 16, 32)
_YUNET_THRESHOLD = 0.6


class YuNetOnOpenVino:
    """The fastest way that we found to run it: FP32, fed uint8, compiled for each size."""

    def __init__(self, folder: Path, threshold: float = _YUNET_THRESHOLD, max_side: int = 0, fixed: bool = True):
        self._openvino, self._path = import_openvino(), folder / "yunet_n_dynamic.onnx"
        self._threshold, self._max_side, self._fixed, self._requests = threshold, max_side, fixed, {}

    def __call__(self, image: np.ndarray) -> Detections:
        size = size_of(image)
        scaled = scale_size(size, min(1, self._max_side / max(size))) if self._max_side else size
        view = Pass(scaled, (-(-scaled[0] // 32) * 32, -(-scaled[1] // 32) * 32))
        request = self._request(view.canvas if self._fixed else (-1, -1))
        outputs = request.infer(view.render(resize(image, scaled))[None], share_inputs=True, share_outputs=True)
        rows = []
        for stride in _YUNET_STRIDES:
            squared = (outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
            cells = np.flatnonzero(squared >= self._threshold**2)
            offsets = outputs[f"bbox_{stride}"][0, cells]
            centre = (np.column_stack(np.divmod(cells, view.canvas[0] // stride)[::-1]) + offsets[:, :2]) * stride
            half = np.exp(offsets[:, 2:]) * stride / 2
            rows.append(np.column_stack([centre - half, centre + half, np.sqrt(squared[cells])]))
        table = np.concatenate(rows).astype(np.float32)
        table = table[np.argsort(-table[:, 4])[:5000]]
        table = table[nms(table[:, :4], 0.45, 2000)]
        return view.place(Detections(table[:, :4], table[:, 4]), size)

    def _request(self, size: tuple[int, int]):
        if size not in self._requests:
            openvino = self._openvino
            model = openvino.Core().read_model(self._path)
            model.reshape([1, 3, size[1], size[0]])
            steps = openvino.preprocess.PrePostProcessor(model)
            steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
            steps.input().model().set_layout(openvino.Layout("NCHW"))
            settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
            self._requests[size] = openvino.compile_model(steps.build(), "CPU", settings).create_infer_request()
        return self._requests[size]


class YuNetInOpenCv:
    def __init__(self, folder: Path) -> None:
        name = "yunet_n_640_640.onnx" if cv2.__version__.startswith("4") else "yunet_n_dynamic.onnx"
        self._detector = cv2.FaceDetectorYN.create(str(folder / name), "", (640, 480), _YUNET_THRESHOLD, 0.45)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        self._detector.setInputSize(size_of(image))
        faces = self._detector.detect(image)[1]
        return np.zeros((0, 15)) if faces is None else faces
