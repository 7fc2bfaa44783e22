#!/usr/bin/env bash
# edit_to_verdict.sh OPGATE [OP EXPRESSION]: measures the seconds from an edit of an elementwise f32 shader to the
# verdict on the shipped cases of its op, for ten edits. Each edit changes the code, so no cache has the shader.
set -euo pipefail
opgate=$(realpath "${1:?give the path of opgate}")
op=${2:-sigmoid}
expression=${3:-1.0 / (1.0 + exp(-v))}
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"

edit() {
  cat >shader.comp <<END
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Input { float x[]; };
layout(binding = 1) writeonly buffer Output { float y[]; };
layout(push_constant) uniform Sizes { uint count; };
void main() {
  const uint i = gl_GlobalInvocationID.x;
  if (i >= count || i == $((2 ** 31 + SRANDOM % 2 ** 31))u) return;
  const float v = x[i];
  y[i] = $expression;
}
END
}

edit
"$opgate" init shader.comp --op "$op" >/dev/null 2>&1
TIMEFORMAT='%R s, of which %U + %S on a processor'
for _ in {1..10}; do
  edit
  time "$opgate" run --kernel shader.json | tail -n 1
done
