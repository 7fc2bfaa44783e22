#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace opgate {

struct WatchList {
  std::vector<std::string> cases;    ///< Files and folders. The data files that they name count too.
  std::vector<std::string> kernels;  ///< As `--kernel` takes them. Their shaders and includes count too.
  std::vector<std::string> files;
  std::vector<std::string> ignored;  ///< What a run itself writes.
};

/// Watches the files that a run reads. Missing and invalid files are watched too.
class Watch {
 public:
  explicit Watch(WatchList list);

  /// A file that was changed, added or removed since the watch started; empty if there is none.
  std::string changed() const;
  /// When the latest of them changed, before the watch was made.
  std::chrono::system_clock::time_point last_change() const;
  /// Waits for a change, and for its writer to finish. Empty if the program is interrupted first.
  std::string wait() const;

 private:
  /// Of each file, the time of its last change, and its size.
  using Stamps = std::map<std::string, std::pair<std::chrono::system_clock::time_point, int64_t>>;

  std::set<std::string> case_files() const;
  Stamps stamps() const;

  WatchList list_;
  std::set<std::string> named_files_;
  Stamps first_;
};

}  // namespace opgate
