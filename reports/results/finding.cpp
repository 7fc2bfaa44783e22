#include "reports/results/finding.hpp"

#include <algorithm>

namespace opgate {

const std::vector<std::string>& finding_kind_names() {
  static const std::vector<std::string> names{"race", "out_of_bounds", "uninitialised", "divergent_barrier",
                                              "undefined"};
  return names;
}

const std::string& to_string(FindingKind kind) { return finding_kind_names()[static_cast<size_t>(kind)]; }

const Finding* first_unallowed(const std::vector<Finding>& findings) {
  const auto found = std::ranges::find_if_not(findings, &Finding::is_allowed);
  return found == findings.end() ? nullptr : &*found;
}

}  // namespace opgate
