"""Compiling cpp_plugins/, so that an engine runs without a compiler."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from trtface import files
from trtface.errors import GpuUnavailableError, TrtfaceError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries cpp_plugins/ inside the package; in a checkout it stands beside it.
SOURCES = (_PACKAGE if (_PACKAGE / "cpp_plugins").is_dir() else _PACKAGE.parent) / "cpp_plugins"


def find_nvcc() -> str:
    # JetPack does not put it on PATH.
    toolkit = os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    if nvcc := shutil.which("nvcc") or shutil.which("nvcc", path=toolkit):
        return nvcc
    raise GpuUnavailableError(
        f"nvcc is neither on PATH nor in {toolkit}.",
        "Install the CUDA toolkit (on a Jetson: `sudo apt install nvidia-jetpack`), or set CUDA_HOME.",
    )


def has_tensorrt_headers() -> bool:
    return bool(os.environ.get("TENSORRT_INCLUDE")) or any(Path("/usr/include").glob("*-linux-gnu/NvInferRuntime.h"))


def sources_sha256() -> str:
    return files.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*.cu"))))


def compile_kernels(compute_capability: str) -> bytes:
    """Machine code for this GPU, and PTX from which the driver serves later ones."""
    remedy = "Install a CUDA toolkit that supports this GPU."
    return _nvcc("kernels.cu", compute_capability, ["-fatbin", "-lineinfo"], remedy)


def compile_plugin(compute_capability: str, tensorrt_major: int) -> bytes:
    """A shared library. The headers are the system's, or those in the folder that TENSORRT_INCLUDE names."""
    options = ["-std=c++17", "-shared", "-Xcompiler", "-fPIC", "-isystem", "tensorrt"]
    options += [f"-DTRTFACE_TENSORRT_MAJOR={tensorrt_major}"]
    remedy = (
        "It needs the headers of the installed TensorRT: `sudo apt install libnvinfer-dev`, "
        "or set TENSORRT_INCLUDE to the folder that holds NvInferRuntime.h."
    )
    return _nvcc("plugin.cu", compute_capability, options, remedy)


def _nvcc(source: str, compute_capability: str, options: list[str], remedy: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        # nvcc hands its paths to a shell, so it is given only plain names.
        for path in SOURCES.glob("*.cu*"):
            shutil.copy(path, folder)
        if headers := os.environ.get("TENSORRT_INCLUDE"):
            Path(folder, "tensorrt").symlink_to(Path(headers).absolute())
        command = [find_nvcc(), *options, f"-arch=sm_{compute_capability.replace('.', '')}", source, "-o", "built"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if result.returncode:
            raise TrtfaceError(
                f"nvcc cannot compile {source} for compute capability {compute_capability}: "
                f"{result.stderr.strip()[:600]}",
                remedy,
            )
        return Path(folder, "built").read_bytes()
