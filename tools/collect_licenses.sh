#!/usr/bin/env bash
# Copies the licence notices of the conda and Debian packages that own some files. It fails if a file belongs to no
# package, or if a package has no notice.
#
#   tools/collect_licenses.sh FOLDER <FILES       FILES has one path on each line
set -euo pipefail
shopt -s inherit_errexit nullglob
export LC_ALL=C

folder=$1

die() {
  echo "collect_licenses: $*" >&2
  exit 2
}

# finish PACKAGE VERSION ORIGIN: checks that the package's folder holds a notice, and adds the package to the index.
finish() {
  grep -rqi copyright "$folder/$1" || die "found no licence notice for $1 $2 ($3)"
  printf '%-28s %-24s %s\n' "$@" >>"$folder/README.txt"
}

# conda_notices RECORD: prints the notices' folder of an installed package. conda leaves it in its package cache.
conda_notices() {
  local source
  source=$(jq -r '.extracted_package_dir // .link.source' "$1")
  [[ -d $source ]] ||
    die "the licence notice of $(jq -r .name "$1") was in $source, which is gone." \
      "Delete ${1%/conda-meta/*}, so that ./dev installs the packages again"
  echo "$source/info/licenses"
}

# copy_conda PREFIX RECORD
copy_conda() {
  local prefix=$1 record=$2 name version license notices linker
  IFS=$'\t' read -r name version license < <(jq -r '[.name, .version, .license] | @tsv' "$record")
  notices=$(conda_notices "$record")
  mkdir -p "$folder/$name"
  [[ ! -d $notices ]] || cp -rL "$notices/." "$folder/$name"
  if [[ $license == *GCC-exception* ]]; then
    # GCC's packages carry only the exception. The linker's package has the GPL, and the C library's has the LGPL,
    # which covers libquadmath.
    linker=("$prefix"/conda-meta/ld_impl_*.json)
    notices=$(conda_notices "${linker[0]}")
    cp "$prefix/share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION" "$notices/COPYING3" "$folder/$name"
    [[ $name != libgcc ]] || cp "$prefix"/*/sysroot/usr/share/licenses/glibc/COPYING.LIB "$folder/$name"
  elif [[ $name == pugixml ]]; then
    # Its package has only a README. The notice is the last comment of its header.
    tac "$prefix/include/pugixml.hpp" | sed -n '1,\|^/\*\*|p' | tac >"$folder/$name/LICENSE"
  fi
  finish "$name" "$version" "conda-forge; $license"
}

# collect_conda PREFIX FILE...
collect_conda() {
  local prefix=$1 owners unowned record
  shift
  # Each line has a file, and the record of the package that owns it.
  owners=$(jq -r --arg prefix "$prefix" '.files[]? as $file | "\($prefix)/\($file)\t\(input_filename)"' \
    "$prefix"/conda-meta/*.json </dev/null |
    awk -F '\t' 'FNR == NR { wanted[$0]; next } $1 in wanted' <(printf '%s\n' "$@") -)
  unowned=$(comm -23 <(printf '%s\n' "$@") <(cut -f 1 <<<"$owners" | sort))
  [[ -z $unowned ]] || die "no package owns $unowned"
  cut -f 2 <<<"$owners" | sort -u | while read -r record; do copy_conda "$prefix" "$record"; done
}

copy_debian() {
  local name=${1%:*} notice common
  notice=/usr/share/doc/$name/copyright
  [[ -f $notice ]] || die "found no licence notice for $name: there is no $notice"
  mkdir -p "$folder/$name"
  cp "$notice" "$folder/$name"
  # The notice does not repeat the text of a common licence, and gives its path.
  for common in /usr/share/common-licenses/*; do
    if grep -qF "$common" "$notice"; then cp "$common" "$folder/$name"; fi
  done
  finish "$name" "$(dpkg-query --show --showformat '${Version}' "$1")" "the system's package"
}

# collect_debian FILE...
collect_debian() {
  local owners file package
  command -v dpkg-query >/dev/null || die "neither a conda package nor a Debian package owns $1"
  # dpkg may know a file in /usr/lib by its path in /lib. The search fails for the path that it does not know.
  owners=$(dpkg-query --search "$@" "${@#/usr}" 2>/dev/null | grep -v '^diversion ' || true)$'\n'
  for file; do
    [[ $owners == *": $file"$'\n'* || $owners == *": ${file#/usr}"$'\n'* ]] || die "no package owns $file"
  done
  awk -F ', |: ' 'NF { print $1 }' <<<"$owners" | sort -u | while read -r package; do copy_debian "$package"; done
}

# Sorts the files by the conda prefix that holds them. Files outside any prefix go under "system".
declare -A files_of
files=$(xargs -r -d '\n' realpath -e | sort -u)
[[ -n $files ]] || die "no files were given"
while read -r file; do
  prefix=$file
  while [[ -n $prefix && ! -d $prefix/conda-meta ]]; do prefix=${prefix%/*}; done
  files_of[${prefix:-system}]+=$file$'\n'
done <<<"$files"

mkdir -p "$folder"
cat >"$folder/README.txt" <<'END'
opgate contains libraries from the packages below, or was compiled with their headers. Each folder here holds the
licence notices of one package. The distribution that made a package has the source code of the version shown.

END
for prefix in "${!files_of[@]}"; do
  mapfile -t group < <(printf %s "${files_of[$prefix]}")
  if [[ $prefix == system ]]; then collect_debian "${group[@]}"; else collect_conda "$prefix" "${group[@]}"; fi
done
