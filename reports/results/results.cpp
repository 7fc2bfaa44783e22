#include "reports/results/results.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include "support/os/system.hpp"

namespace opgate {

const std::vector<std::string>& status_names() {
  static const std::vector<std::string> names{"pass",    "fail",  "unsupported", "crash",
                                              "timeout", "error", "xfail",       "xpass"};
  return names;
}

const std::vector<std::string>& trend_names() {
  static const std::vector<std::string> names{"slower",  "faster",  "same",  "inconclusive", "broken",
                                              "missing", "dropped", "fixed", "added"};
  return names;
}

const std::string& to_string(Status status) { return status_names()[static_cast<size_t>(status)]; }
const std::string& to_string(Trend trend) { return trend_names()[static_cast<size_t>(trend)]; }

const std::vector<std::string>& weakness_names() {
  static const std::vector<std::string> names{"none", "zeros_pass", "wide_bound", "unconstrained",
                                              "inexact_fill"};
  return names;
}

const std::string& to_string(Weakness weakness) { return weakness_names()[static_cast<size_t>(weakness)]; }

const std::string& to_string(Decision::Outcome outcome) {
  static const std::array<std::string, 3> names{"failed", "inconclusive", "passed"};
  return names[static_cast<size_t>(outcome)];
}

bool is_failure(Status status) {
  return status != Status::pass && status != Status::unsupported && status != Status::xfail;
}

std::string_view program_version() { return OPGATE_VERSION; }

std::string current_date() {
  const std::tm parts = os::utc_time(std::time(nullptr));
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

int64_t count_status(const Results& results, Status status) {
  return std::count_if(results.results.begin(), results.results.end(),
                       [&](const Result& result) { return result.status == status; });
}

void Checked::add(const Result& result) {
  cases += result.elements > result.unconstrained ? 1 : 0;
  elements += result.elements - result.unconstrained;
  unconstrained += result.unconstrained;
  weak += result.weak ? 1 : 0;
}

}  // namespace opgate
