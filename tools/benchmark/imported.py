"""The four models that trtface imports, in their makers' runtimes and in ours."""

from collections.abc import Iterator
from pathlib import Path

from tools.benchmark import accuracy, contenders
from tools.benchmark.api import ours, time_each_photo
from tools.benchmark.peers import SCRFD, YUNET, Scrfd, ScrfdOnOnnxRuntime, YuNet, YuNetInOpenCv
from trtface.constants import DEFAULT_SIZE
from trtface.deploy.calibrate import Settings, calibrate
from trtface.graph.model import Model
from trtface.latency.timing import read_photos
from trtface.media.sampling import sample

_MODELS = {
    "SCRFD-2.5G": (SCRFD, Scrfd, ScrfdOnOnnxRuntime),
    "SCRFD-500M": ("scrfd/scrfd_500m_kps.onnx", Scrfd, ScrfdOnOnnxRuntime),
    "YuNet-n": (YUNET, YuNet, YuNetInOpenCv),
    "YuNet-s": ("yunet/yunet_s_dynamic.onnx", YuNet, YuNetInOpenCv),
}


def models(data: Path, calibration_photos: Path) -> Iterator[str]:
    settings, timed = Settings(), read_photos([data / "fddb/originalPics"], DEFAULT_SIZE)
    photos = sample([calibration_photos], settings.size, settings.most_photos)
    for name, (file, on_openvino, makers) in _MODELS.items():
        model = Model.load(data / file)
        model, truths = model.calibrated(calibrate(model, photos, settings)[0]), accuracy.wider_truths(data, model)
        finders = {"its makers' runtime": makers(data / file), "FP32 on OpenVINO": on_openvino(data / file)}
        finders |= {f"trtface {each}": ours(model, precision=each) for each in ("fp32", "int8")}
        yield f"{name}: " + "; ".join(
            f"{label} {took:.2f} ms" for label, took in time_each_photo(finders, timed).items()
        )
        for precision in ("fp32", "int8"):
            yield f"  {precision}: {accuracy.average_precision(truths, contenders.ours(model, precision))}"
