#pragma once

#include <string>
#include <vector>

#include "backends/backend.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// A known failure.
struct Expectation {
  std::vector<std::string> ids;  ///< Globs.
  std::string device;            ///< Part of the name, in any letter case; empty for every device.
  std::string driver;            ///< Likewise.
  std::vector<Status> statuses;  ///< The ways in which it may fail; empty for all.
  std::string reason;
};

/// Throws Error, with the place and the rule.
std::vector<Expectation> read_expectations(const JsonReader& reader);

/// Those that hold on this device.
std::vector<Expectation> expectations_for(std::vector<Expectation> all, const DeviceInfo& device);

/// Turns an expected failure into `xfail`, and a pass where one was expected into `xpass`.
void apply_expectations(const std::vector<Expectation>& expectations, Result& result);

}  // namespace opgate
