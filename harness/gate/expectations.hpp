#pragma once

#include <string>
#include <vector>

#include "backends/backend.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// A known failure.
struct Expectation {
  std::vector<std::string> ids;  ///< Globs.
  std::string device;  ///< Part of the device's name, in any letter case. Empty matches every device.
  std::string driver;  ///< Part of the driver's name, matched in the same way.
  std::vector<Status> statuses;  ///< The statuses that are expected. Empty means any failure.
  std::string reason;
};

/// Throws an Error that says where the file is wrong, and why.
std::vector<Expectation> read_expectations(const JsonReader& reader);

/// The expectations that apply to this device.
std::vector<Expectation> expectations_for(std::vector<Expectation> all, const DeviceInfo& device);

/// Turns an expected failure into `xfail`, and an unexpected pass into `xpass`.
void apply_expectations(const std::vector<Expectation>& expectations, Result& result);

}  // namespace opgate
