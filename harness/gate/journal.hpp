#pragma once

#include <chrono>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

/// Verdicts, a line each as they arrive, so that a run can go on after its process is killed.
/// A run does not need its journal: one that can't be written is given up, with a warning.
class Journal {
 public:
  using Time = std::chrono::system_clock::time_point;

  /// It lies in `folder`, under a name made from `key`. That must hold all that the verdicts depend on, but
  /// for the contents of files, none of which was read before `begun`.
  Journal(const std::string& folder, std::string_view key, Time begun);

  /// What an earlier run left, and `add` will then append to. Nothing if a file has changed since that began.
  std::vector<Result> recover(Time last_change);

  void add(const Result& result);

  /// Deletes it, and its folder if that is then empty and was made for it.
  void discard();

 private:
  void start_afresh();

  std::filesystem::path path_;
  Time begun_;
  std::ofstream file_;
  bool made_folder_ = false;
  bool given_up_ = false;
};

}  // namespace opgate
