#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace opgate {

/// A file's bytes, for reading. Only the pages that are touched take memory, so the file may be of any size.
class MappedFile {
 public:
  /// Throws Error unless the path is a regular file that can be read.
  explicit MappedFile(std::string path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  const std::string& path() const { return path_; }
  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(start_), size_}; }

 private:
  std::string path_;
  void* start_ = nullptr;
  size_t size_ = 0;
};

}  // namespace opgate
