#!/usr/bin/env bash
# Builds pycuda into wheels/, for a GPU machine that cannot reach PyPI. It needs CUDA's headers, but no driver.
# Usage, from the checkout: tools/gpu_check/build_pycuda_wheel.sh [PYTHON of the GPU machine's version]
set -euo pipefail
python=${1:-python3}
cuda=${CUDA_HOME:-/usr/local/cuda}
wheels=$PWD/wheels
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$python" -m venv venv
venv/bin/pip install --quiet numpy setuptools wheel
venv/bin/pip download --quiet --no-deps --no-binary pycuda pycuda
tar -xzf pycuda-*.tar.gz
# The linker needs only the driver's name. Its functions are found when the module loads.
cc -shared -x c /dev/null -Wl,-soname,libcuda.so.1 -o libcuda.so
cd pycuda-*/
cat > siteconf.py <<CONF
CUDA_ROOT = "$cuda"
CUDADRV_LIB_DIR = ["$work"]
CUDA_ENABLE_CURAND = False
CUDA_ENABLE_GL = False
LDFLAGS = ["-Wl,--no-as-needed", "-lcuda", "-L$work", "-s"]
CONF
CFLAGS=-g0 ../venv/bin/pip wheel --no-deps --no-build-isolation --wheel-dir "$wheels" .
