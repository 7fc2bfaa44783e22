#include "support/files/files.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <random>

#include "support/error.hpp"
#include "support/os/system.hpp"

namespace opgate {
namespace {

namespace fs = std::filesystem;

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, FileCloser>;

[[noreturn]] void fail_to(std::string_view verb, const std::string& path, int error) {
  fail("{}: cannot {}: {}", path, verb, std::strerror(error));
}

bool put_all(std::FILE* file, std::string_view bytes) {
  return file != nullptr && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() &&
         std::fflush(file) == 0;
}

/// A pipe or a device, such as /dev/null, is written in place: renaming over it would destroy it.
bool is_stream(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

/// Follows symbolic links, even to a file that does not exist yet.
fs::path behind_links(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, error); ++links)
    path = path.parent_path() / fs::read_symlink(path, error);
  return path;
}

/// A temporary file in the folder of the file that it will replace. It is removed unless `commit` succeeds.
class Replacement {
 public:
  explicit Replacement(const std::string& path) : path_(path) {
    std::error_code error;
    if (fs::is_directory(path, error) || path.ends_with('/')) fail_to("write", path, EISDIR);
    target_ = fs::weakly_canonical(behind_links(path), error);
    if (!error && target_.has_parent_path()) fs::create_directories(target_.parent_path(), error);
    if (error) fail_to("write", path, error.value());
    draft_ =
        target_.parent_path() / fmt::format(".opgate-{}-{}.tmp", os::process_id(), std::random_device()());
    file_.reset(std::fopen(draft_.c_str(), "wbe"));
    if (!file_) fail_to("write", path, errno);
  }
  ~Replacement() { std::remove(draft_.c_str()); }

  void commit(std::string_view bytes) {
    if (!put_all(file_.get(), bytes) || !os::sync_to_disk(file_.get()) ||
        std::rename(draft_.c_str(), target_.c_str()) != 0) {
      fail_to("write", path_, errno);
    }
  }

 private:
  std::string path_;
  fs::path target_;
  fs::path draft_;
  OpenFile file_;
};

}  // namespace

std::string read_file(const std::string& path, size_t limit) {
  const auto check_size = [&](size_t size) {
    if (size > limit) fail("{}: larger than the limit of {} MiB", path, limit >> 20);
  };
  const OpenFile file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail_to("read", path, errno);
  std::error_code no_size;
  if (const size_t size = fs::file_size(path, no_size); !no_size) check_size(size);

  std::string bytes;
  std::array<char, 65536> block;
  while (std::feof(file.get()) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) fail_to("read", path, errno);
    check_size(bytes.size());
  }
  return bytes;
}

void write_file(const std::string& path, std::string_view bytes) {
  if (path == "-") {
    if (!put_all(stdout, bytes)) fail_to("write", "standard output", errno);
  } else if (is_stream(path)) {
    const OpenFile stream(std::fopen(path.c_str(), "wbe"));
    if (!put_all(stream.get(), bytes)) fail_to("write", path, errno);
  } else {
    Replacement(path).commit(bytes);
  }
}

void check_writable(const std::string& path) {
  if (path != "-" && !is_stream(path)) const Replacement trial(path);
}

void check_writable_folder(const std::string& path) {
  std::error_code ignored;
  fs::path nearest = fs::absolute(path, ignored);
  while (nearest.has_relative_path() && !fs::exists(fs::symlink_status(nearest, ignored)))
    nearest = nearest.parent_path();
  std::string trial = nearest / ".opgate-XXXXXX";
  if (!os::make_unique_folder(trial)) fail_to("write in", path, errno);
  fs::remove(trial, ignored);
}

}  // namespace opgate
