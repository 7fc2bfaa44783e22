#!/usr/bin/env bash
# Verifies and times the built-in kernels with `opgate bench`, and times the same cases with PyTorch on CUDA.
#
#   tools/benchmarks/kernels_beside_pytorch.sh PROGRAM FOLDER [PART...]
#
# The parts are `layers` (language.json and vision.json), `large` (the round sizes of speed.json), `quantised`
# (which PyTorch does not run) and `held_out`. The default is the first three. Results go to FOLDER.
set -euo pipefail

(($# >= 2)) || {
  echo "usage: $0 PROGRAM FOLDER [layers|large|quantised|held_out]..." >&2
  exit 2
}
program=$1 folder=$2
shift 2
(($# > 0)) || set -- layers large quantised
here=$(dirname "${BASH_SOURCE[0]}")
cases=$here/../../cases/bench
mkdir -p "$folder"

status=0
for part; do
  filter='*' warmup=0.15
  case $part in
    layers) files=("$cases/language.json" "$cases/vision.json") ;;
    large) files=("$cases/speed.json") filter='*round' warmup=2 ;;
    quantised) files=("$cases/quantised.json") ;;
    held_out) files=("$here/layers/held_out.json") ;;
    *)
      echo "there is no part $part" >&2
      exit 2
      ;;
  esac
  "$program" bench "${files[@]}" --filter "$filter" --repetitions 1 --warmup "$warmup" --out "$folder/failures" \
    --json "$folder/$part.json" || status=1
  if [[ $part != quantised ]]; then
    python3 "$here/peer_pytorch.py" "${files[@]}" --filter "$filter" --warmup "$warmup" --opgate "$folder/$part.json" |
      tee "$folder/$part.md" || status=1
  fi
  echo "$part ended after $SECONDS s"
done
exit "$status"
