#pragma once

// Small calls that standard C++ lacks. Every call of the operating system is in this folder, so that a port
// changes nothing else.

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <optional>
#include <string>

namespace opgate::os {

int64_t process_id();

/// A path that starts this same program again, even if its file has been replaced or removed since.
inline constexpr const char* kThisProgram = "/proc/self/exe";
/// Where this program's file is.
std::filesystem::path program_path();

/// Sets an environment variable, unless it is already set.
void set_default_variable(const char* name, const char* value);

bool is_terminal(std::FILE* stream);
bool is_executable(const std::string& path);

struct FileStamp {
  /// When the file last changed. Unlike its modification time, this also advances when an older file is moved
  /// into its place.
  std::chrono::system_clock::time_point changed;
  int64_t size = 0;
};
/// Nothing if there is no such file.
std::optional<FileStamp> file_stamp(const std::string& path);

/// Waits until what was flushed to the file is on the disk. Returns false, and sets errno, if that fails.
bool sync_to_disk(std::FILE* file);
/// Makes a new folder, replacing the "XXXXXX" at the end of `path`. Returns false, and sets errno, if that
/// fails.
bool make_unique_folder(std::string& path);

std::tm utc_time(std::time_t time);

/// Returns freed memory to the system.
void release_freed_memory();
/// From now on the allocator keeps large freed blocks for reuse.
void keep_freed_memory();

/// Loads a shared library, and never unloads it. Throws Error with the loader's message.
void* load_library(const std::filesystem::path& path);
/// Null if the library has no such symbol.
void* find_symbol(void* library, const char* name);

}  // namespace opgate::os
