#!/usr/bin/env bash
# Trains the bundled model and calibrates it. Run it again to go on after a stop.
# Usage, from the checkout: tools/train_slim.sh POOL, a folder with labels.txt and images/. See docs/model.md.
set -euo pipefail
pool=$(realpath "$1")
run=build/slim.safetensors
trtface train "$pool" --resume --batch 4 --seed 0 --output "$run"

ln -sfn "$pool/images" calib/wider
trtface calibrate calib/default.txt --model "$run" --output build/slim.calibration.json
echo "If \`trtface eval\` finds it better, copy build/slim.* into trtface/bundled/."
