#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "harness/gate/inputs.hpp"

namespace opgate {

/// Watches the files that a run reads. Missing and invalid files are watched too.
class Watch {
 public:
  explicit Watch(CommandInputs inputs);

  /// A file that was changed, added or removed since the watch started; empty if there is none.
  std::string changed() const;
  /// Waits for a change, and for its writer to finish. Empty if the program is interrupted first.
  std::string wait() const;

 private:
  /// Each file's time of last change, and its size.
  using Stamps = std::map<std::string, std::pair<std::chrono::system_clock::time_point, int64_t>>;

  Stamps stamps() const;

  CommandInputs inputs_;
  std::set<std::string> files_;
  Stamps first_;
};

}  // namespace opgate
