"""Each thing that trtface can use, and for each that is lacking, the fix."""

import importlib
import platform
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from trtface.device.board import Board
from trtface.engine.gpu import Gpu
from trtface.engine.kernels import find_nvcc
from trtface.engine.tensorrt import MAINLINE, RTX, TensorRT
from trtface.errors import TrtfaceError

_BUILD_PYCUDA = "PATH=/usr/local/cuda/bin:$PATH pip install pycuda"
_SYSTEM_PACKAGES = "make the virtual environment with `python3 -m venv --system-site-packages .venv`"


@dataclass(frozen=True)
class Finding:
    subject: str
    found: str
    fix: str | None = None


def examine(board: Board) -> list[Finding]:
    return [*_board(board), _tensorrt(board), *_gpu(board), _nvcc(), *_opencv(board), *_power(board)]


def _board(board: Board) -> Iterator[Finding]:
    yield Finding("board", f"{board.model or 'not a Jetson'} ({board.processor}), Python {platform.python_version()}")
    if not board.is_jetson:
        return
    if board.l4t is None:
        yield Finding("JetPack", "unknown", "In a container, start it with `--runtime nvidia`.")
    else:
        found = f"{board.jetpack or 'unknown'} (L4T {'.'.join(map(str, board.l4t))})"
        old = "JetPack 4 and 5 are not supported. Flash JetPack 6 or later, which needs an Orin or a Thor."
        yield Finding("JetPack", found, old if board.l4t < (36,) else None)
    yield Finding("DLA", "not supported; engines run on the GPU")


def _tensorrt(board: Board) -> Finding:
    try:
        return Finding("TensorRT", str(TensorRT(MAINLINE, RTX)))
    except TrtfaceError as error:
        found, absent = error.cause, isinstance(error.__cause__, ModuleNotFoundError)
    if not board.is_jetson:
        return Finding("TensorRT", found, "Run `pip install tensorrt`; or for an RTX card, `pip install '.[rtx]'`.")
    if absent and any(board.root.glob("usr/lib/python3*/dist-packages/tensorrt")):
        return Finding(
            "TensorRT", "installed, but hidden from this Python", f"Use JetPack's Python, and {_SYSTEM_PACKAGES}."
        )
    return Finding("TensorRT", found, "Run `sudo apt install nvidia-jetpack`.")


def _gpu(board: Board) -> Iterator[Finding]:
    try:
        yield Finding("pycuda", getattr(importlib.import_module("pycuda"), "VERSION_TEXT", "installed"))
    except ImportError:
        yield Finding("pycuda", "not installed", f"Run `sudo apt install python3-dev g++`, then `{_BUILD_PYCUDA}`.")
        return
    try:
        gpu = Gpu()
        yield Finding("GPU", f"{gpu}, {gpu.memory >> 20} MB{'' if gpu.fast_int8 else '; no fast INT8, so use FP16'}")
    except TrtfaceError as error:
        groups = "Run `sudo usermod -aG video,render $USER` and log in again; in a container, add `--runtime nvidia`."
        yield Finding("GPU", error.cause, groups if board.is_jetson else error.remedy)


def _nvcc() -> Finding:
    try:
        nvcc = find_nvcc()
    except TrtfaceError as error:
        return Finding("nvcc", "not found; it is needed to build engines", error.remedy)
    said = subprocess.run([nvcc, "--version"], capture_output=True, text=True, check=False).stdout
    release = re.search(r"release ([\d.]+)", said)
    return Finding("nvcc", f"{release[1] if release else 'unknown version'}, {nvcc}")


def _opencv(board: Board) -> Iterator[Finding]:
    try:
        cv2 = importlib.import_module("cv2")
    except ModuleNotFoundError:
        fix = f"Run `sudo apt install libopencv-python`, and {_SYSTEM_PACKAGES}."
        yield Finding(
            "OpenCV", "not installed", fix if board.is_jetson else "Run `pip install opencv-python-headless`."
        )
        return
    except ImportError as error:
        yield Finding("OpenCV", f"does not load ({error})", "It was built for NumPy 1. Run `pip install 'numpy<2'`.")
        return
    from trtface.media.inputs.gstreamer import opencv_has_gstreamer

    yield Finding("OpenCV", cv2.__version__)
    if opencv_has_gstreamer():
        yield Finding("GStreamer", f"in OpenCV{', with the hardware decoder' if board.has_video_decoder else ''}")
    else:
        package = "libopencv-python" if board.is_jetson else "python3-opencv"
        fix = f"Run `pip uninstall opencv-python opencv-python-headless` and `sudo apt install {package}`, and"
        yield Finding("GStreamer", "not in this OpenCV; csi:// and pipelines need it", f"{fix} {_SYSTEM_PACKAGES}.")


def _power(board: Board) -> Iterator[Finding]:
    if mode := board.power_mode:
        # Their numbers differ from board to board.
        fastest = max(
            (item for item in board.power_modes.items() if "MAXN" in item[1]), key=lambda item: item[1], default=None
        )
        slower = fastest and fastest[1] != mode
        yield Finding(
            "power mode", mode, f"For full speed, run `sudo nvpmodel -m {fastest[0]}`." if fastest and slower else None
        )
    if (least := board.gpu_megahertz("min")) and (most := board.gpu_megahertz("max")):
        fix = None if least == most else "For steady latency, run `sudo jetson_clocks`."
        yield Finding("GPU clock", f"{least:.0f} to {most:.0f} MHz", fix)
