#!/usr/bin/env bash
# interpreter_against_oclgrind.sh INTERPRETER_BENCHMARK: runs a tiled matrix product and a tree reduction on the
# interpreter and on Oclgrind, each with all its checks on one thread, and compares their CPU seconds. Oclgrind's
# start, measured on one workgroup, is subtracted. Then it shows the peak memory of a loop at three lengths.
set -euo pipefail
benchmark=$(realpath "${1:?give the path of interpreter_benchmark}")
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"
side=96
count=131072

buffers='#version 450
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };'

# Each algorithm is written once, in what GLSL and OpenCL C have in common.
write_both() { # NAME WIDTH HEIGHT SHARED BODY
  cat >"$1.comp" <<END
$buffers
layout(local_size_x = $2, local_size_y = $3) in;
shared $4;
void main() {
  uint u = gl_LocalInvocationID.x, v = gl_LocalInvocationID.y, i = gl_GlobalInvocationID.x, j = gl_GlobalInvocationID.y;
  $5
}
END
  cat >"$1.cl" <<END
kernel void run(global const float* x, global float* y) {
  local $4;
  uint u = get_local_id(0), v = get_local_id(1), i = get_global_id(0), j = get_global_id(1);
  ${5//barrier()/barrier(CLK_LOCAL_MEM_FENCE)}
}
END
}

write_both matmul 16 16 'float a[16][16], b[16][16]' "float sum = 0;
  for (uint at = 0; at < $side; at += 16) {
    a[v][u] = x[j * $side + at + u];
    b[v][u] = x[(at + v) * $side + i];
    barrier();
    for (uint k = 0; k < 16; ++k) sum += a[v][k] * b[k][u];
    barrier();
  }
  y[j * $side + i] = sum;"

write_both reduction 256 1 'float part[256]' 'part[u] = x[i];
  barrier();
  for (uint step = 128; step > 0; step /= 2) {
    if (u < step) part[u] += part[u + step];
    barrier();
  }
  if (u == 0) y[i / 256] = part[0];'

oclgrind_seconds() { # NAME ELEMENTS WIDTH HEIGHT GROUPS_X GROUPS_Y EXPECTED
  printf '%s\n' "$1.cl" run "$(($3 * $5)) $(($4 * $6)) 1" "$3 $4 1" "<size=$((4 * $2)) float fill=1>" \
    "<size=$((4 * $2)) float fill=0 dump>" >"$1.sim"
  local TIMEFORMAT='%U %S'
  { time oclgrind-kernel --data-races --uninitialized --num-threads 1 "$1.sim" >dump 2>errors; } 2>seconds
  if [[ -s errors ]] || ! grep -qx "  y\[0\] = $7" dump; then
    echo "Oclgrind did not give $7 for $1: $(head -n 5 errors)" >&2
    return 1
  fi
  awk '{ print $1 + $2 }' seconds
}

compare() { # NAME ELEMENTS WIDTH HEIGHT GROUPS_X GROUPS_Y EXPECTED
  local start whole first ours findings
  start=$(oclgrind_seconds "$1" "$2" "$3" "$4" 1 1 "$7")
  whole=$(oclgrind_seconds "$@")
  read -r first ours _ findings _ < <("$benchmark" "$1.comp" "$2" "$5" "$6")
  [[ $first == "$7" && $findings == 0 ]] || { echo "the interpreter gave $first and $findings findings for $1" >&2 && return 1; }
  awk -v name="$1" -v ours="$ours" -v start="$start" -v whole="$whole" 'BEGIN {
    printf "%s: interpreter %.4f s, Oclgrind %.2f s: %.0f times as fast\n", name, ours, whole - start, (whole - start) / ours }'
}

compare matmul $((side * side)) 16 16 $((side / 16)) $((side / 16)) $side
compare reduction $count 256 1 $((count / 256)) 1 256

for turns in 100 10000 100000; do
  write_both loop 256 1 'float part[256]' "float sum = 0;
    for (uint k = 0; k < $turns; ++k) { part[u] = x[i]; barrier(); sum += part[255 - u]; barrier(); }
    y[i] = sum;"
  read -r _ _ steps _ kilobytes < <("$benchmark" loop.comp 256 1 1)
  echo "a loop of $steps steps: $kilobytes kB at the peak"
done
