# shellcheck shell=bash disable=SC2154 # Sourced after toolchain.sh, whose variables it reads.
# The long checks under ASan and UBSan, which have a build folder of their own.

use_sanitizers() {
  build_dir=$build_dir-sanitized
  cmake_options+=(-DOPGATE_SANITIZE=ON)
  export UBSAN_OPTIONS=print_stacktrace=1
}

sanitize() {
  use_sanitizers
  # Drivers leak memory, and are unloaded before ASan can attribute the leaks to them, so leak detection is off.
  # A shader's store to a bad address must still end the worker with SIGSEGV.
  export ASAN_OPTIONS=detect_leaks=0:handle_segv=0
  export OPGATE_FUZZ_MODULES=${OPGATE_FUZZ_MODULES:-5000}
  check_unit
  "$build_dir/bin/opgate" run --shard 1/10 --out "$build_dir/opgate-out"
}

# fuzz-parsers [SECONDS]. Each corpus grows from run to run; an input that breaks a parser is saved beside the corpus.
fuzz-parsers() {
  use_sanitizers
  build opgate_parser_fuzzer
  # shellcheck disable=SC2016 # The inner shell expands them.
  printf '%s\n' cases manifests expressions npy results expectations dispatches tallies allow_lists gguf pte ptd |
    xargs -P "$jobs" -I{} bash -c '
    folder=$1/corpus/$2
    mkdir -p "$folder"
    OPGATE_PARSER=$2 OPGATE_CORPUS=$folder "$1/bin/opgate_parser_fuzzer" "$folder" -max_total_time="$3" -timeout=10 \
      -max_len=16384 -artifact_prefix="$folder-" 2>"$folder.log" || { tail -n 60 "$folder.log"; exit 1; }
    echo "$2: $(tail -n 1 "$folder.log")"' fuzz "$build_dir" {} "${1:-600}"
}
