#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

/// A file that gets one line for each result as it arrives, so that a killed run can be resumed. If the file
/// can't be written, the run prints a warning and continues without it.
class Journal {
 public:
  /// The file is in `folder`, and its name is made from `key`, which must hold every option that affects the
  /// results. `contents` is a hash of the files that the run reads.
  Journal(const std::string& folder, std::string_view key, std::string contents);

  /// The results that an earlier run wrote, if it read the same contents. `add` then appends to them.
  std::vector<Result> recover();

  void add(const Result& result);

  /// Deletes the file. Also deletes its folder, if the journal created that and it is now empty.
  void discard();

 private:
  void create_file();

  std::filesystem::path path_;
  std::string contents_;
  std::ofstream file_;
  bool made_folder_ = false;
  bool given_up_ = false;
};

}  // namespace opgate
