#!/usr/bin/env bash
# Rewrites what is generated from `opgate ops`: the manual's tables of ops, and the Python package's list of ops.
#
#   tools/regenerate.sh [--check] [PROGRAM]
#
# With --check, it only shows what is out of date. PROGRAM is build/bin/opgate by default. In a page, a generated part
# lies between the lines "<!-- generated: NAME -->" and "<!-- end -->". NAME is a family, an op, or "index".
set -euo pipefail
shopt -s inherit_errexit

die() {
  echo "$*" >&2
  exit 1
}

check=false
if [[ ${1:-} == --check ]]; then
  check=true
  shift
fi
root=$(dirname "${BASH_SOURCE[0]}")/..
program=$(realpath "${1:-$root/build/bin/opgate}")
cd "$root"

# One line for each family: its name, and then the names of its ops.
print_families() {
  "$program" ops | awk '/^[a-z]/ { printf "%s%s", (NR > 1 ? "\n" : ""), $1 } /^ / { printf " %s", $1 } END { print "" }'
}

# One row for each family, with a link to the page that has its tables.
print_index() {
  local family names page
  printf '| family | ops |\n| --- | --- |\n'
  print_families | while read -r family names; do
    page=$(grep -lxF "<!-- generated: $family -->" docs/bounds/*.md) ||
      die "no page in docs/bounds has the line <!-- generated: $family -->"
    echo "| [${family^}](${page#docs/}#ops-$family) | \`${names// /\`, \`}\` |"
  done
}

# print_page PAGE: prints the page with its generated parts up to date.
print_page() {
  local line generated=false
  while IFS= read -r line; do
    [[ $line != '<!-- end -->' ]] || generated=false
    $generated || printf '%s\n' "$line"
    [[ $line =~ ^'<!-- generated: '(.+)' -->'$ ]] || continue
    generated=true
    if [[ ${BASH_REMATCH[1]} == index ]]; then
      print_index
    else
      "$program" ops --markdown "${BASH_REMATCH[1]}" | sed "1s/.*/## Ops: ${BASH_REMATCH[1]}/"
    fi
    echo
  done <"$1"
  ! $generated || die "$1 lacks a line <!-- end -->"
}

# update FILE COMMAND...: makes the file hold what the command prints.
update() {
  local text
  text=$("${@:2}")
  if $check; then
    diff -u "$1" - <<<"$text" || current=false
  else
    printf '%s\n' "$text" >"$1"
  fi
}

print_python_list() {
  echo "# Each line names a family, and then its ops. tools/regenerate.sh writes this file from the op records."
  print_families
}

current=true
for page in docs/ops.md docs/bounds/*.md; do update "$page" print_page "$page"; done
update goldens/opgate_goldens/ops.txt print_python_list
$current || die "these files are out of date; run tools/regenerate.sh"
