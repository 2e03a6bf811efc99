"""Compiling our CUDA kernels, so that an engine runs without a compiler."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from trtface.errors import GpuUnavailableError, TrtfaceError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries cpp_plugins/ inside the package; in a checkout it stands beside it.
SOURCE = (_PACKAGE if (_PACKAGE / "cpp_plugins").is_dir() else _PACKAGE.parent) / "cpp_plugins" / "postprocess.cu"


def find_nvcc() -> str:
    # JetPack does not put it on PATH.
    toolkit = os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    if nvcc := shutil.which("nvcc") or shutil.which("nvcc", path=toolkit):
        return nvcc
    raise GpuUnavailableError(
        f"nvcc is neither on PATH nor in {toolkit}. Install the CUDA toolkit "
        "(on a Jetson: `sudo apt install nvidia-jetpack`), or set CUDA_HOME."
    )


def compile_kernels(compute_capability: str) -> bytes:
    """Machine code for this GPU, and PTX from which the driver serves later ones."""
    sm = compute_capability.replace(".", "")
    with tempfile.TemporaryDirectory() as folder:
        # nvcc hands its paths to a shell, so it is given only plain names.
        shutil.copy(SOURCE, folder)
        command = [find_nvcc(), "-fatbin", "-lineinfo", f"-arch=sm_{sm}", SOURCE.name, "-o", "kernels.fatbin"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if result.returncode:
            raise TrtfaceError(
                f"nvcc cannot compile the kernels for compute capability {compute_capability}: "
                f"{result.stderr.strip()}\nInstall a CUDA toolkit that supports this GPU."
            )
        return Path(folder, "kernels.fatbin").read_bytes()
