#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "tests/helpers/program.hpp"

namespace opgate::testing {

/// The line of gather.comp that reads the table.
constexpr int64_t kGatherLine = 50;

struct ProgramOutcome : Outcome {
  Results results;

  DispatchTotals totals() const { return results.context.dispatches.value(); }
  std::vector<Finding> findings() const {
    std::vector<Finding> all;
    for (const Result& result : results.results)
      all.insert(all.end(), result.findings.begin(), result.findings.end());
    return all;
  }
};

/// Runs `BEFORE opgate check --json FILE ARGUMENTS`. The host program is on the PATH.
inline ProgramOutcome checked(const TempFolder& folder, const std::string& arguments,
                              const std::string& before = "") {
  std::filesystem::remove(folder.path("results.json"));
  ProgramOutcome outcome{shell(folder, before + " opgate check --json results.json " + arguments)};
  if (folder.has("results.json")) outcome.results = open_results(folder.path("results.json")).results;
  return outcome;
}

}  // namespace opgate::testing
