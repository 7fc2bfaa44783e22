#!/usr/bin/env bash
# Verifies and times the quantised products of cases/bench/quantised.json, and then times ggml's on the same shapes.
#
#   tools/benchmarks/quantised_beside_ggml.sh OPGATE TEST_BACKEND_OPS [ggml's modes: default, bytes, exact]
#
# By default ggml rounds a prompt and the weights to f16, and may round one token to bytes. In the mode "bytes" it has
# no cooperative matrices, so it uses integer dot products. In the mode "exact" it rounds nothing.
set -euo pipefail

opgate=$1
ggml=$2
shift 2
"$opgate" bench "$(dirname "${BASH_SOURCE[0]}")/../../cases/bench/quantised.json" --repetitions 1

no_matrices=(GGML_VK_DISABLE_COOPMAT=1 GGML_VK_DISABLE_COOPMAT2=1)
for mode in "${@:-default}"; do
  case $mode in
    default) settings=() ;;
    bytes) settings=("${no_matrices[@]}" GGML_VK_FORCE_MMVQ=1) ;;
    exact) settings=("${no_matrices[@]}" GGML_VK_DISABLE_INTEGER_DOT_PRODUCT=1 GGML_VK_DISABLE_F16=1) ;;
    *) echo "unknown mode $mode" >&2 && exit 2 ;;
  esac
  echo "ggml, $mode:"
  env "${settings[@]}" "$ggml" perf -b Vulkan0 -o MUL_MAT \
    -p 'type_a=(q4_0|q4_K|q8_0),type_b=f32,m=4096,n=(1|512),k=14336' | grep us/run
done
