#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "reports/results/finding.hpp"

namespace opgate {

/// A kind of finding that a kernel's author accepts at one line.
struct AllowedFinding {
  FindingKind kind = FindingKind::undefined;
  std::string file;  ///< A path, or its last parts.
  int64_t line = 0;  ///< 0 stands for every place in SPIR-V that has no line information.
  std::string reason;

  bool operator==(const AllowedFinding&) const = default;
};

/// Sets `Finding::allowed` for each finding that has an allowed kind, and one of whose places is allowed.
void mark_allowed(std::span<const AllowedFinding> allowed, std::vector<Finding>& findings);

}  // namespace opgate
