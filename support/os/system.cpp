#include "support/os/system.hpp"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "support/error.hpp"

namespace opgate::os {

int64_t process_id() { return getpid(); }

std::filesystem::path program_path() { return std::filesystem::read_symlink(kThisProgram); }

void set_default_variable(const char* name, const char* value) { setenv(name, value, 0); }

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

bool is_executable(const std::string& path) { return access(path.c_str(), X_OK) == 0; }

std::optional<FileStamp> file_stamp(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  const auto second = std::chrono::system_clock::from_time_t(status.st_ctim.tv_sec);
  return FileStamp{second + std::chrono::nanoseconds(status.st_ctim.tv_nsec), status.st_size};
}

bool sync_to_disk(std::FILE* file) { return fsync(fileno(file)) == 0; }

bool make_unique_folder(std::string& path) { return mkdtemp(path.data()) != nullptr; }

std::tm utc_time(std::time_t time) {
  std::tm parts{};
  gmtime_r(&time, &parts);
  return parts;
}

void release_freed_memory() { malloc_trim(0); }

void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

void* load_library(const std::filesystem::path& path) {
  // A name without a folder means a file in the current folder, and not one on the linker's search path.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail("{} does not load: {}", path.string(), dlerror());
  return library;
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

}  // namespace opgate::os
