#!/usr/bin/env bash
# recording.sh OPGATE PROGRAM [ARG...]: measures how much slower a program is while the layer records it at the
# defaults. It prints the seconds of five runs without the layer and five with it, taken in turn, after one warm-up.
set -euo pipefail
prefix=$(dirname "$(realpath "${1:?give the path of opgate, and then a program}")")/..
shift
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

"$@" >/dev/null 2>&1
for _ in 1 2 3 4 5; do
  TIMEFORMAT='alone    %R s'
  time "$@" >/dev/null 2>&1
  TIMEFORMAT='recorded %R s'
  time VK_ADD_LAYER_PATH=$prefix/share/vulkan/explicit_layer.d VK_INSTANCE_LAYERS=VK_LAYER_OPGATE_capture \
    OPGATE_CAPTURE_FOLDER=$folder/recording "$@" >/dev/null 2>&1
  saved=("$folder"/recording/*.dispatch)
  du --total --block-size M "${saved[@]}" | tail -n 1 | sed "s/\ttotal/B in ${#saved[@]} dispatches/"
  rm -r "$folder/recording"
done
