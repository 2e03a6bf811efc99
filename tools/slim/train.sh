#!/usr/bin/env bash
# Makes the bundled model, from public photos to its calibration file. Run it again to go on after a stop.
#
# Usage, from the checkout: tools/slim/train.sh DATA TEACHER.onnx
# docs/model.md says what DATA holds, and sets.tsv where each set of photos comes from.
set -euo pipefail
data=$(realpath "$1") teacher=$2 work=build/slim
mkdir -p $work

# The first release's weights are the start, and their false alarms are the negatives most worth showing.
for part in safetensors calibration.json; do git show 0ab174f:trtface/bundled/slim.$part > $work/first.$part; done
trtface export $work/first.safetensors --calib $work/first.calibration.json -o $work/first.onnx
# In INT8 the teacher labels three times as fast.
trtface calibrate "$data/pool/images" --max-photos 96 --model "$teacher" -o $work/teacher.json

label() {
  [ -f "$work/$1.json" ] ||
    trtface label "$2" --model "$teacher" --calib $work/teacher.json --backend cpu "${@:3}" -o "$work/$1.json"
}

python -m tools.slim.add_points "$data/pool/labels.txt" "$data/pool/landmarks.txt" "$data/pool/points.json"
sets=("$data/pool/points.json") weights=44 finishing=56
while IFS=$'\t' read -r name photos weight finishing_weight shows _; do
  [ "$shows" = points ] || python -m tools.slim.shrink "$data/$shows/$name" "$photos" "$work/$name"
  case $shows:$name in
    people:*) label "$name" "$work/$name" --threshold 0.4 ;;
    points:*)
      awk '/net_7876/ {print $1}' "$data/mtfl/training.txt" > "$data/mtfl/photos.txt"
      label mtfl-boxes "$data/mtfl/photos.txt" --threshold 0.4
      python -m tools.slim.add_points $work/mtfl-boxes.json "$data/mtfl/training.txt" $work/mtfl.json
      ;;
    # Nothing in these counts as a face. The teacher scores pets up to about 0.7, and their owners above that.
    things:pets | things:hands) label "$name" "$work/$name" --threshold 1 --doubtful 0.72 --mine $work/first.onnx ;;
    things:*) label "$name" "$work/$name" --threshold 1 --doubtful 0.55 --mine $work/first.onnx ;;
  esac
  sets+=("$work/$name.json") weights+=,$weight finishing+=,$finishing_weight
done < <(tail -n +2 tools/slim/sets.tsv)

train() { trtface train "${sets[@]}" --unguarded --batch 4 --resume "$@"; }
train --weights $weights --from $work/first.safetensors --network slim --rate 0.25 --steps 13000 -o $work/run.safetensors
# The average regains the AP that learning turned faces and pets costs. It blurs the landmarks, so a gentle run follows.
python -m tools.slim.blend $work/first.safetensors $work/run.safetensors $work/blend.safetensors
train --weights $finishing --from $work/blend.safetensors --rate 0.05 --steps 3000 -o $work/finished.safetensors

python -m tools.slim.prune $work/finished.safetensors $work/pruned.safetensors
python -m tools.slim.halve $work/pruned.safetensors $work/slim.safetensors
ln -sfn "$data/pool/images" calib/wider
trtface calibrate calib/default.txt --model $work/slim.safetensors -o $work/slim.calibration.json
echo "If \`python -m tools.benchmark\` finds it better, copy $work/slim.* into trtface/bundled/."
