# shellcheck shell=bash disable=SC2154 # Sourced after toolchain.sh, whose variables it reads.
# Makes the relocatable archive.

largest_archive=50000000

# Prints the program's libraries that a GPU machine may lack. The C library and the Vulkan loader must come from that
# machine. So must the C++ runtime if we built with a system's compiler, because an older copy would break a newer driver.
bundled_libraries() {
  ldd "$1" | awk '$2 == "=>" { print $3 }' |
    grep -vE '/(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|vulkan))\.so|^(/usr)?/lib.*/lib(stdc\+\+|gcc_s)\.so'
}

# Prints the files outside this repository that went into the program: the libraries that it links, statically or not,
# and the headers that it includes. The list comes from the build, so a new dependency cannot be forgotten.
third_party_files() {
  local inputs
  inputs=$(ninja -C "$build_dir" -t inputs opgate | xargs printf '%s\n')
  {
    grep -E '\.(a|so[.0-9]*)$' <<<"$inputs"
    grep '\.o$' <<<"$inputs" | xargs -d '\n' ninja -C "$build_dir" -t deps | sed -n 's/^    //p'
  } | sort -u | (cd "$build_dir" && xargs -d '\n' realpath) |
    grep -vF -e "$(realpath .)/" -e "$(realpath "$build_dir")/"
}

# Packs the program that is already built.
make_archive() {
  local stage=$build_dir/package/opgate archive=$build_dir/opgate.tar.gz size
  rm -rf "$stage" "$archive"
  cmake --install "$build_dir" --prefix "$stage" --component program --strip >/dev/null
  mkdir -p "$stage/lib"
  bundled_libraries "$build_dir/bin/opgate" | xargs -d '\n' cp --dereference --target-directory "$stage/lib"
  { bundled_libraries "$build_dir/bin/opgate" && third_party_files; } | tools/collect_licenses.sh "$stage/licenses"
  strip --strip-debug "$stage"/lib/*
  # shellcheck disable=SC2016 # $ORIGIN is for the dynamic linker.
  patchelf --set-rpath '$ORIGIN/../lib' "$stage/bin/opgate" "$stage"/lib/*
  tar --create --gzip --file "$archive" --directory "$build_dir/package" --owner 0 --group 0 opgate
  size=$(stat --format %s "$archive")
  ((size < largest_archive)) || die "$archive has $size bytes; the limit is $largest_archive"
  say "made $archive, $((size / 1000000)) MB"
}
