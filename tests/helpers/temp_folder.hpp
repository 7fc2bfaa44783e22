#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "support/error.hpp"
#include "support/files/files.hpp"
#include "support/json/json.hpp"

namespace opgate::testing {

/// A new folder, removed with its contents at the end.
class TempFolder {
 public:
  TempFolder() {
    if (mkdtemp(path_.data()) == nullptr) fail("{}: cannot make the folder", path_);
  }
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string path(const std::string& name) const { return path_ + "/" + name; }

  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const {
    write_file(path(name), bytes);
    return path(name);
  }
  std::string read(const std::string& name) const { return read_file(path(name), kMaxJsonBytes); }
  bool has(const std::string& name) const { return std::filesystem::exists(path(name)); }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "opgate-test-XXXXXX";
};

}  // namespace opgate::testing
