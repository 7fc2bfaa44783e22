#pragma once

#include <chrono>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

/// A file that gets one line for each result as it arrives, so that a killed run can be resumed. If the file
/// can't be written, the run prints a warning and continues without it.
class Journal {
 public:
  using Time = std::chrono::system_clock::time_point;

  /// It lies in `folder`, under a name made from `key`. That must hold all that the verdicts depend on, but
  /// for the contents of files, none of which was read before `begun`.
  Journal(const std::string& folder, std::string_view key, Time begun);

  /// What an earlier run left, and `add` will then append to. Nothing if a file has changed since that began.
  std::vector<Result> recover(Time last_change);

  void add(const Result& result);

  /// Deletes the file. Also deletes its folder, if the journal created that and it is now empty.
  void discard();

 private:
  void create_file();

  std::filesystem::path path_;
  Time begun_;
  std::ofstream file_;
  bool made_folder_ = false;
  bool given_up_ = false;
};

}  // namespace opgate
