#!/usr/bin/env bash
# Makes the bundled model, from public photos to its calibration file. Run it again to go on after a stop.
#
# Usage, from the checkout: tools/slim/train.sh DATA TEACHER.onnx
# docs/model.md says what DATA holds, and sets.tsv where each set of photos comes from.
set -euo pipefail
data=$(realpath "$1") teacher=$2 work=build/slim
mkdir -p $work

# The start is what this script made at this commit. Its false alarms are the negatives most worth showing.
for part in safetensors calibration.json; do git show 43363b3:trtface/bundled/slim.$part > $work/start.$part; done
trtface export $work/start.safetensors --calib $work/start.calibration.json -o $work/start.onnx
# In INT8 the teacher labels up to three times as fast.
trtface calibrate "$data/pool/images" --max-photos 96 --model "$teacher" -o $work/teacher.json

label() {
  [ -f "$work/$1.json" ] || trtface label "$work/$1.txt" --model "$teacher" --calib $work/teacher.json \
    --backend cpu --max-side 640 "${@:2}" -o "$work/$1.json"
}

python -m tools.slim.add_points "$data/pool/labels.txt" "$data/pool/landmarks.txt" "$data/pool/points.json"
sets=("$data/pool/points.json") weights=38
while IFS=$'\t' read -r name photos weight shows _; do
  [ "$shows" = points ] && folder=mtfl/net_7876 list=mtfl-boxes || folder=$shows/$name list=$name
  find "$data/$folder/" -type f | sort | sed -n "1,${photos}p" > "$work/$list.txt"
  case $shows:$name in
    people:*) label "$name" --threshold 0.4 ;;
    points:*)
      label mtfl-boxes --threshold 0.4
      python -m tools.slim.add_points $work/mtfl-boxes.json "$data/mtfl/training.txt" $work/mtfl.json
      ;;
    # Nothing in these counts as a face. The teacher scores pets up to about 0.7, and their owners above that.
    things:pets | things:hands) label "$name" --threshold 1 --doubtful 0.72 --mine $work/start.onnx ;;
    things:*) label "$name" --threshold 1 --doubtful 0.55 --mine $work/start.onnx ;;
  esac
  sets+=("$work/$name.json") weights+=,$weight
done < <(tail -n +2 tools/slim/sets.tsv)

alarms() { [ -f "$3" ] || python -m tools.slim.false_alarms "$@"; }
alarms enlarged $work/start.onnx $work/enlarged.json 500 $work/{rooms,objects}.json

[ -f $work/run.safetensors ] ||
  python -m tools.slim.revive $work/start.safetensors $work/run.safetensors "${sets[0]}" $work/{sports,actions,pets}.json
train() { trtface train "${sets[@]}" "$@" --resume -o $work/run.safetensors; }
train $work/enlarged.json --weights $weights,4.5 --batch 6 --freeze 8 --rate 0.4 --steps 9400
train $work/enlarged.json --weights $weights,4.5 --batch 8 --freeze 2 --rate 0.7 --steps 22000

# By now the model makes other mistakes than the start did.
alarms enlarged $work/run.safetensors $work/enlarged-again.json 300 $work/{rooms,objects}.json
alarms huge $work/run.safetensors $work/huge.json 8000 $work/{rooms,objects,hands,sports}.json
sets+=($work/{enlarged,enlarged-again,huge}.json) weights+=,3,1.5,4
train --weights $weights --batch 8 --freeze 2 --rate 0.7 --steps 29000

# The schedule is nearly at its end here, so this rate is a small one.
alarms huge $work/run.safetensors $work/huge-again.json 9000 $work/{rooms,objects,sports}.json
train $work/huge-again.json --weights $weights,15 --batch 8 --freeze 13 --rate 4 --steps 29500

python -m tools.slim.halve $work/run.safetensors $work/slim.safetensors
ln -sfn "$data/pool/images" calib/wider
trtface calibrate calib/default.txt --model $work/slim.safetensors -o $work/slim.calibration.json
echo "If \`python -m tools.benchmark\` finds it better, copy $work/slim.* into trtface/bundled/."
