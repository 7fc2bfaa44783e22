#!/usr/bin/env bash
# Checks every #include of the product's sources and shaders against the order in layers.txt.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# shellcheck disable=SC2016 # This is an awk program.
program='
  function folder_of(path,   part, count) {
    count = split(path, part, "/")
    return part[1] "/" (count > 2 ? part[2] : ".")
  }
  function report(message) { print FILENAME ":" FNR ": error: " message; failed = 1 }
  FNR == NR {
    if ($1 == "allow") allowed[$2 " " $3] = 1
    else if ($1 !~ /^#/) for (i = 2; i <= NF; i++) rank[$1 $i] = i - 100 * FNR
    next
  }
  FNR == 1 {
    own = folder_of(FILENAME)
    if (!(own in rank)) report(own " is not listed in tools/layers.txt")
  }
  /^#include <vulkan\// && own != "backends/vulkan" && FILENAME !~ /^backends\/capture\/layer\// {
    report("only backends/vulkan and backends/capture/layer may include a Vulkan header")
  }
  /^#include "[a-z]+\// {
    split($0, quoted, "\"")
    other = folder_of(quoted[2])
    if ((FILENAME " " other) in allowed) next
    if (!(other in rank) || rank[other] > rank[own]) report(own " may not include " quoted[2])
  }
  END { exit failed }'

mapfile -t sources < <(find support reports ops backends harness -type f ! -name '*_test.cpp' \
  \( -name '*.[ch]pp' -o -name '*.h' -o -name '*.comp' -o -name '*.glsl' \))
awk "$program" tools/layers.txt "${sources[@]}"
