"""Each thing that trtface can use, and for each that is missing or broken, the fix.

Native libraries are loaded only in child processes, since a broken one can abort the process that imports it.
"""

import importlib
import importlib.metadata
import os
import platform
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from trtface.device.board import Board
from trtface.device.isolation import isolated
from trtface.engine.gpu import Gpu
from trtface.engine.kernels import find_nvcc
from trtface.errors import TrtfaceError

_BUILD_PYCUDA = "PATH=/usr/local/cuda/bin:$PATH pip install pycuda"
_SYSTEM_PACKAGES = "make the virtual environment with `python3 -m venv --system-site-packages .venv`"
_REINSTALL = "Run `pip install .` in the trtface checkout, which selects the version that works on this device."


@dataclass(frozen=True)
class Finding:
    subject: str
    found: str
    fix: str | None = None


Probe = Callable[[Board], Iterator[Finding]]


def examine(board: Board) -> list[Finding]:
    findings = list(_board(board))
    for library, package, probe, fix in (
        ("OpenCV", "opencv-python-headless", _opencv, _REINSTALL),
        ("ONNX Runtime", "onnxruntime", _onnx_runtime, _REINSTALL),
        ("TensorRT", "tensorrt", _tensorrt, "Install it again; on a Jetson, it comes with `nvidia-jetpack`."),
        ("pycuda", "pycuda", _gpu, f"Run `pip uninstall pycuda`, then `{_BUILD_PYCUDA} --no-cache-dir`."),
    ):
        findings += _survive(library, package, probe, board, fix)
    return [*findings, _nvcc(), *_power(board)]


def _survive(library: str, package: str, probe: Probe, board: Board, fix: str) -> list[Finding]:
    if not hasattr(os, "fork"):
        return list(probe(board))
    outcome = isolated(lambda: list(probe(board)))
    if outcome.crash is None:
        return list(outcome.value or ())
    name = package
    with suppress(importlib.metadata.PackageNotFoundError):
        name += f" {importlib.metadata.version(package)}"
    last_words = " ".join(outcome.printed.splitlines()[-2:])[-400:]
    return [Finding(library, f"{name} crashes when it is loaded ({outcome.crash}). {last_words}".strip(), fix)]


def _board(board: Board) -> Iterator[Finding]:
    yield Finding("board", f"{board.model or 'not a Jetson'} ({board.processor}), Python {platform.python_version()}")
    if (online := board.cores("online")) and (present := board.cores("present")):
        yield Finding("CPU cores", f"{online} of {present} online")
    if not board.is_jetson:
        return
    if board.l4t is None:
        yield Finding("JetPack", "unknown", "In a container, start it with `--runtime nvidia`.")
    else:
        found = f"{board.jetpack or 'unknown'} (L4T {'.'.join(map(str, board.l4t))})"
        old = "JetPack 4 and 5 are not supported. Flash JetPack 6 or later, which needs an Orin or a Thor."
        yield Finding("JetPack", found, old if board.l4t < (36,) else None)
    yield Finding("DLA", "not supported; engines run on the GPU")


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
        fix = "JetPack's OpenCV is built for NumPy 1. Run `pip install 'numpy<2'`."
        yield Finding("OpenCV", f"does not load ({error})", fix if board.is_jetson else _REINSTALL)
        return
    from trtface.media.inputs.gstreamer import opencv_has_gstreamer

    yield Finding("OpenCV", cv2.__version__)
    if opencv_has_gstreamer():
        yield Finding("GStreamer", f"in OpenCV{', with the hardware decoder' if board.has_video_decoder else ''}")
    else:
        package = "libopencv-python" if board.is_jetson else "python3-opencv"
        fix = f"Run `pip uninstall opencv-python opencv-python-headless` and `sudo apt install {package}`, and"
        yield Finding("GStreamer", "not in this OpenCV; csi:// and pipelines need it", f"{fix} {_SYSTEM_PACKAGES}.")


def _onnx_runtime(board: Board) -> Iterator[Finding]:
    from trtface.graph.onnxruntime_import import import_onnxruntime

    importlib.import_module("onnx")  # first, as in use: the two must load side by side
    try:
        yield Finding("ONNX Runtime", import_onnxruntime().__version__)
    except TrtfaceError as error:
        yield Finding("ONNX Runtime", error.cause, error.remedy)


def _tensorrt(board: Board) -> Iterator[Finding]:
    try:
        from trtface.engine.tensorrt import MAINLINE, RTX, TensorRT, TensorRtMissingError
    except ImportError as error:
        yield Finding("TensorRT", f"not examined, because a library that trtface needs does not load ({error})")
        return
    try:
        yield Finding("TensorRT", str(TensorRT(MAINLINE, RTX)))
    except TrtfaceError as error:
        found, fix = error.cause, "Run `sudo apt install nvidia-jetpack`."
        if not board.is_jetson:
            fix = "Run `pip install tensorrt`; or for an RTX card, `pip install '.[rtx]'`."
        elif isinstance(error, TensorRtMissingError) and board.has_system_tensorrt:
            found, fix = "installed, but hidden from this Python", f"Use JetPack's Python, and {_SYSTEM_PACKAGES}."
        yield Finding("TensorRT", found, fix)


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
