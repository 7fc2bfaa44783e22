#!/usr/bin/env bash
# ten_comparisons.sh OPGATE: on a GPU, compares stored runs of unchanged code ten times at a threshold of 2%,
# and then a run with 5% more work, both stored and interleaved.
set -euo pipefail
opgate=${1:?give the path of opgate}
study=$(dirname "${BASH_SOURCE[0]}")
runs=$(mktemp -d)
trap 'rm -r "$runs"' EXIT

# bench STEPS [OPTION...]
bench() { "$opgate" bench "$study/cases.json" --filter study/gpu --kernel "$study/scramble.json#steps=$1" "${@:2}"; }
# Prints the case's row. A regression is a valid result here, so it does not stop the script.
row() { { "$@" --threshold 2% || true; } | grep -E '^[a-z]+ +study/gpu +[0-9]'; }

bench 1000 --json "$runs/0.json"
echo "unchanged:"
for run in {1..10}; do
  bench 1000 --json "$runs/$run.json" >/dev/null
  row "$opgate" compare "$runs/$((run - 1)).json" "$runs/$run.json"
done

echo "5% more work, stored and then interleaved:"
bench 1050 --json "$runs/more.json" >/dev/null
row "$opgate" compare "$runs/10.json" "$runs/more.json"
row bench 1050 --against "$study/scramble.json#steps=1000"
