# shellcheck shell=bash
# Finds or installs the compiler and libraries, and configures the build folder. Sourced from the
# repository's root.
#
#   OPGATE_TOOLS          conda, apt, or system (install nothing); the default is the first that is available
#   OPGATE_BUILD_DIR      the build folder; default build
#   OPGATE_CMAKE_OPTIONS  more options for CMake

build_dir=${OPGATE_BUILD_DIR:-build}
cache_dir=${XDG_CACHE_HOME:-$HOME/.cache}/opgate
conda_client=$(type -P micromamba mamba conda | head -n 1 || true)
tools=${OPGATE_TOOLS:-}
if [[ -z $tools && -n $conda_client ]]; then tools=conda; fi
if [[ -z $tools ]] && command -v apt-get >/dev/null; then tools=apt; fi
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
read -ra cmake_options <<<"${OPGATE_CMAKE_OPTIONS:-}"

say() { echo "dev: $*" >&2; }
die() { say "$*"; exit 2; }
listed() { grep -v '^#' "$1"; }

# conda_install PREFIX LIST [OPTION...]: installs the packages that the file LIST names into PREFIX.
conda_install() {
  local prefix=$1 list=$2 verb=create stamp
  stamp=$prefix/installed-$(cksum <"$list" | cut -d ' ' -f 1)
  mkdir -p "$cache_dir"
  (
    flock 9
    [[ -f $stamp ]] && exit
    [[ -d $prefix/conda-meta ]] && verb=install
    say "installing the packages of $list from conda-forge into $prefix"
    "$conda_client" "$verb" --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
      --file "$list" "${@:3}" >&2
    touch "$stamp"
  ) 9>"$prefix.lock"
}

# apt_install PACKAGE...: installs the packages that are missing.
apt_install() {
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  say "installing with apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

install_tools() {
  local packages
  mapfile -t packages < <(listed tools/debian-packages.txt)
  case $tools in
    conda)
      [[ -n $conda_client ]] || die "OPGATE_TOOLS=conda needs micromamba, mamba or conda on the PATH"
      local prefix=$cache_dir/tools
      conda_install "$prefix" tools/conda-packages.txt
      export PATH=$prefix/bin:$PATH CCACHE_SLOPPINESS=pch_defines,time_macros # ccache needs these for precompiled headers.
      cmake_options+=(-DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER="$prefix/bin/clang++"
        -DCMAKE_CXX_COMPILER_LAUNCHER="$prefix/bin/ccache" -DCMAKE_LINKER_TYPE=LLD)
      ;;
    apt) apt_install "${packages[@]}" ;;
    system) ;;
    "") die "found neither micromamba, mamba or conda, nor apt-get. Install one of them; or install your" \
      "system's equivalents of these Debian packages and set OPGATE_TOOLS=system: ${packages[*]}" ;;
    *) die "OPGATE_TOOLS is conda, apt or system, not '$tools'" ;;
  esac
}

# Runs CMake, unless the build folder already has these options.
configure() {
  local stamp=$build_dir/configured-with wanted="$tools ${cmake_options[*]}"
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  cmake --fresh -S . -B "$build_dir" -G Ninja --log-level=WARNING "${cmake_options[@]}" >&2
  echo "$wanted" >"$stamp"
}

# build [TARGET...]
build() {
  configure
  cmake --build "$build_dir" --parallel "$jobs" --target "${@:-opgate}" >&2
}
