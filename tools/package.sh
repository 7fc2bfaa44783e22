# shellcheck shell=bash disable=SC2154 # Sourced after tools.sh, whose variables it reads.
# The relocatable archive.

largest_archive=50000000

# The program's libraries that a GPU machine may lack. The C library and the Vulkan loader must be that
# machine's own. So must a system's C++ runtime, since an older copy would break a newer driver.
bundled_libraries() {
  ldd "$1" | awk '$2 == "=>" { print $3 }' |
    grep -vE '/(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|vulkan))\.so|^(/usr)?/lib.*/lib(stdc\+\+|gcc_s)\.so'
}

# Packs the program that is already built.
make_archive() {
  local stage=$build_dir/package/opgate archive=$build_dir/opgate.tar.gz size
  rm -rf "$stage"
  cmake --install "$build_dir" --prefix "$stage" --component program --strip >/dev/null
  mkdir -p "$stage/lib"
  bundled_libraries "$build_dir/bin/opgate" | xargs -d '\n' cp --dereference --target-directory "$stage/lib"
  strip --strip-debug "$stage"/lib/*
  # shellcheck disable=SC2016 # $ORIGIN is for the dynamic linker.
  patchelf --set-rpath '$ORIGIN/../lib' "$stage/bin/opgate" "$stage"/lib/*
  tar --create --gzip --file "$archive" --directory "$build_dir/package" --owner 0 --group 0 opgate
  size=$(stat --format %s "$archive")
  ((size < largest_archive)) || die "$archive has $size bytes; the limit is $largest_archive"
  say "made $archive, $((size / 1000000)) MB"
}
