#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/gate/inputs.hpp"
#include "reports/render/render.hpp"

namespace opgate {

/// Throws Error if writing one of `outputs` would replace a file that the command reads, under any name.
void refuse_to_overwrite(const std::vector<std::string>& outputs, const CommandInputs& inputs);

/// Throws Error if a report can't be written, or would replace an input or another report.
void check_reports(const ReportPaths& reports, const CommandInputs& inputs);

/// Keeps the reports of an earlier run from being mistaken for this run's, however this run ends.
///
/// The constructor renames each earlier report to NAME.previous. The destructor deletes those that have been
/// replaced by a new report, and tells the user where the others are. A file that is not a report is left
/// alone.
class EarlierReports {
 public:
  /// A report that is also one of `inputs` stays where it is.
  EarlierReports(const std::vector<std::string>& reports, const std::vector<std::string>& inputs);
  ~EarlierReports();
  EarlierReports(const EarlierReports&) = delete;
  EarlierReports& operator=(const EarlierReports&) = delete;

 private:
  struct Moved {
    std::string name;  ///< As the user gave it.
    std::filesystem::path from;
    std::filesystem::path to;
  };

  std::vector<Moved> moved_;
};

}  // namespace opgate
