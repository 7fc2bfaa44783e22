# shellcheck shell=bash disable=SC2154 # Sourced after toolchain.sh, whose variables it reads.
# The formatter, and the checks of ./dev test.

llvm_version=22 # Other versions format and lint differently.
left_out=77     # The status of a check that can't run here.

leave_out() {
  say "leaving out $*"
  exit "$left_out"
}

# llvm_tool NAME: prints the command for clang-format or clang-tidy.
llvm_tool() {
  local tool=$1-$llvm_version
  if [[ $tools == apt ]] && apt-cache show "$tool" >/dev/null 2>&1; then apt_install "$tool"; fi
  command -v "$tool" || leave_out "$1: version $llvm_version is not installed"
}

# cpp_sources [PATH...]: prints the C++ files there, each followed by a null byte.
cpp_sources() {
  find "${@:-.}" \( -path './build*' -o -path './.*' \) -prune -o \
    \( -name '*.cpp' -o -name '*.hpp' -o -name '*.h' \) -print0
}

format() {
  local formatter
  formatter=$(llvm_tool clang-format)
  cpp_sources "$@" | xargs -0 -r "$formatter" -i
}

# clang-tidy reads each folder as one unity file (see tidy.cmake), and reports only on that folder's own files.
tidy() {
  local linter
  linter=$(llvm_tool clang-tidy)
  configure
  cmake --build "$build_dir" --target generated_headers >/dev/null
  cpp_sources "$@" | grep -zv '\.h$' | xargs -0 dirname | sed 's|^\./||' | sort -u |
    grep -E '^(support|ops|backends|reports|harness|tests|tools|examples/library)(/|$)' |
    xargs -P "$jobs" -I{} "$linter" --quiet -p "$build_dir" --config-file=.clang-tidy --extra-arg=-Wno-error \
      --header-filter='/{}/[^/]*$' "$build_dir/tidy/{}/unit.cpp"
}

check_style() {
  local formatter
  tools/check_layers.sh
  find . -path './build*' -prune -o -name '*.sh' -print0 | xargs -0 shellcheck --external-sources dev .ci/run
  if [[ $tools == conda ]]; then
    actionlint examples/ci/*.yml
    # The page's scripts share one scope, so they are linted as one file, followed by the call that the page makes.
    mkdir -p "$build_dir"
    cat reports/render/html/*.js - <<<"start();" >"$build_dir/page.js"
    biome lint --error-on-warnings "$build_dir/page.js" reports/render/html/page.css
  else
    say "leaving out actionlint and biome: they come from conda-forge"
  fi
  formatter=$(llvm_tool clang-format)
  cpp_sources | xargs -0 "$formatter" --dry-run --Werror
}

check_lint() { tidy .; }

check_unit() {
  if [[ $tools == apt ]] && apt-cache show chromium >/dev/null 2>&1; then apt_install chromium; fi
  command -v chromium >/dev/null || say "leaving out the HTML report's browser tests: chromium is not on the PATH"
  build all
  ctest --test-dir "$build_dir" --parallel "$jobs" --output-on-failure --no-tests=error
}

check_python() {
  [[ $tools == conda ]] || leave_out "the Python checks: they need PyTorch and ONNX from conda-forge"
  conda_install "$cache_dir/python" goldens/conda-packages.txt
  build opgate
  OPGATE=$(realpath "$build_dir/bin/opgate")
  export OPGATE PATH=$cache_dir/python/bin:$PATH
  cd goldens || exit
  ruff check --config pyproject.toml . ../tools/benchmarks
  ruff format --config pyproject.toml --check . ../tools/benchmarks
  mypy
  pytest
}

# Tests the package in python/ as a user gets it: installed from a wheel, outside the checkout.
check_wheel() {
  [[ $tools == conda ]] || leave_out "the wheel: its tests need PyTorch from conda-forge"
  conda_install "$cache_dir/python" goldens/conda-packages.txt
  export PATH=$cache_dir/python/bin:$PATH
  local root=$PWD install=(-m pip install --quiet --no-index)
  (
    cd python || exit
    ruff check --config pyproject.toml . ../examples/python ../tools/studies
    ruff format --config pyproject.toml --check . ../examples/python ../tools/studies
    mypy
  )
  outside=$(mktemp -d)
  trap 'rm -rf "$outside"' EXIT
  python -m venv --system-site-packages --without-pip "$outside/wheel"
  "$outside/wheel/bin/python" "${install[@]}" ./python

  # A clone has no build folder, so it is given the archive that the first wheel was made from.
  python -m venv --system-site-packages --without-pip "$outside/git"
  git init --quiet "$outside/repository"
  git --git-dir "$outside/repository/.git" add python
  git -C "$outside/repository" -c user.name=test -c user.email=test commit --quiet --message test
  OPGATE_ARCHIVE=$(realpath "$build_dir/opgate.tar.gz") \
    "$outside/git/bin/python" "${install[@]}" "git+file://$outside/repository#subdirectory=python"

  cd "$outside" || exit
  git/bin/opgate run --kernel "$root/examples/python/numpy_kernels.py" --shard 1/10 >/dev/null
  wheel/bin/python -m pytest -p no:cacheprovider "$root/python/tests"
}

# Runs the whole suite. Then runs one case for each combination of kernels and dtype under the validation layer.
# Last, runs a part of the suite, and the known failures, on SwiftShader, a driver with 4 lanes and few features.
check_suite() {
  local run=("$build_dir/bin/opgate" run --out "$build_dir/opgate-out") share
  build opgate
  "${run[@]}" --json "$build_dir/suite.json"
  jq -r '[.results[] | select(.weak).id] | if . == [] then empty else error("weak cases: \(.)") end' "$build_dir/suite.json"
  mapfile -t share < <(jq -r '[.results[] | select(.status == "pass")] | group_by([.kernels, .dtype])[]
    | "--filter=" + .[length / 2 | floor].id' "$build_dir/suite.json")
  ((${#share[@]}))
  "${run[@]}" --validate "${share[@]}"

  local driver=/usr/lib/chromium/vk_swiftshader_icd.json known=cases/expectations/swiftshader.json
  if [[ $tools == apt ]] && apt-cache show chromium-common >/dev/null 2>&1; then apt_install chromium-common; fi
  if [[ ! -f $driver ]]; then
    say "leaving out SwiftShader: it comes with Debian's chromium-common"
    return
  fi
  mapfile -t share < <(jq -r '"--filter=" + .expectations[].id[]' "$known")
  VK_DRIVER_FILES=$driver "${run[@]}" --expectations "$known" --shard 1/40
  VK_DRIVER_FILES=$driver "${run[@]}" --expectations "$known" "${share[@]}" --filter 'clone/texture_values/*'
}

check_fuzz() {
  build opgate
  "$build_dir/bin/opgate" fuzz --examples 20 --seed 0 --out "$build_dir/opgate-out"
}

# Builds the example plugin against an installed copy of opgate, and runs the shipped suite on it.
check_plugin() {
  local folder prefixes linter
  build opgate opgate_library
  folder=$(realpath "$build_dir")/examples/onednn
  prefixes=$folder/installed
  case $tools in
    conda)
      conda_install "$cache_dir/onednn" examples/onednn/conda-packages.txt
      prefixes+=";$cache_dir/tools;$cache_dir/onednn"
      ;;
    apt) apt_install libdnnl-dev ;;
    *) leave_out "the example plugin: oneDNN is installed only from conda-forge or with apt-get" ;;
  esac
  cmake --install "$build_dir" --prefix "$folder/installed" --component library >/dev/null
  cmake -S examples/onednn -B "$folder" -G Ninja "${cmake_options[@]}" -DCMAKE_PREFIX_PATH="$prefixes" \
    -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_CXX_SCAN_FOR_MODULES=OFF >/dev/null
  cmake --build "$folder"
  if linter=$(llvm_tool clang-tidy); then "$linter" --quiet --extra-arg=-Wno-error -p "$folder" examples/onednn/*.cpp; fi
  "$build_dir/bin/opgate" run --backend "$folder/libopgate_onednn.so" --out "$build_dir/opgate-out" \
    --expectations examples/onednn/expectations.json
}

# Builds the ggml plugin for conda-forge's llama.cpp, and runs the shipped suite on ggml's CPU back end.
check_ggml() {
  [[ $tools == conda ]] || leave_out "the ggml plugin: llama.cpp is installed only from conda-forge"
  local folder linter
  build opgate opgate_library
  folder=$(realpath "$build_dir")/examples/ggml
  # The package depends on MKL, which is large, and which only its BLAS back end uses.
  conda_install "$cache_dir/ggml" examples/ggml/conda-packages.txt --no-deps
  cmake --install "$build_dir" --prefix "$folder/installed" --component library >/dev/null
  cmake -S examples/ggml -B "$folder" -G Ninja "${cmake_options[@]}" -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 \
    -DCMAKE_PREFIX_PATH="$folder/installed;$cache_dir/tools;$cache_dir/ggml" \
    -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_CXX_SCAN_FOR_MODULES=OFF >/dev/null
  cmake --build "$folder"
  if linter=$(llvm_tool clang-tidy); then
    "$linter" --quiet --extra-arg=-Wno-error --config-file=.clang-tidy --header-filter=/examples/ggml/[^/]*$ \
      --checks=-bugprone-suspicious-include -p "$folder" "$folder"/CMakeFiles/opgate_ggml.dir/Unity/*.cxx
  fi
  "$build_dir/bin/opgate" run --backend "$folder/libopgate_ggml.so" --device CPU --out "$build_dir/opgate-out" \
    --expectations examples/ggml/expectations/cpu.json
}

# run_checks [CHECK...]: each check stops at its first failure, and the remaining checks still run.
run_checks() {
  local name start status outcome summary=() failed=0
  (($#)) || set -- style lint unit python wheel suite fuzz plugin ggml
  for name; do
    declare -F "check_$name" >/dev/null || die "there is no check '$name'; see ./dev help"
  done
  for name; do
    say "checking $name"
    start=$SECONDS
    # Do not run this as the condition of an `if`: the shell would then ignore failures inside the check.
    set +e
    (
      set -e
      shopt -s inherit_errexit
      "check_$name"
    )
    status=$?
    set -e
    case $status in
      0) outcome=passed ;;
      "$left_out") outcome="left out" ;;
      *) outcome=FAILED failed=1 ;;
    esac
    summary+=("$(printf '%-8s %-9s %4d s' "$name" "$outcome" $((SECONDS - start)))")
  done
  printf '%s\n' "" "${summary[@]}"
  return "$failed"
}
