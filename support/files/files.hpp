#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace opgate {

/// The file's bytes. Throws Error if it can't be read or holds more than `limit`.
std::string read_file(const std::string& path, size_t limit);

/// Replaces the file atomically, and creates its folders. A reader sees either the old bytes or the new, and
/// a failure leaves the old file intact. "-" is standard output. Throws Error.
void write_file(const std::string& path, std::string_view bytes);

/// Throws the Error that write_file would, as far as that can be known without writing.
void check_writable(const std::string& path);

/// Throws Error unless files could be written in this folder, which need not exist yet. It leaves nothing
/// behind.
void check_writable_folder(const std::string& path);

}  // namespace opgate
