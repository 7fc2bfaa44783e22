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

bool fails_gate(Status status) {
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

bool fails_gate(const Result& result, const Context& context) {
  if (result.change) {
    switch (result.change->trend) {
      case Trend::slower:
      case Trend::broken:
      case Trend::missing:
      case Trend::dropped: return true;
      case Trend::inconclusive: return context.strict;
      default: break;
    }
  }
  return context.command != "compare" && fails_gate(result.status);
}

std::string shortfall(const Results& results) {
  if (!results.context.complete) return "the run is incomplete";
  if (results.context.threshold) {
    const bool compared = std::any_of(
        results.results.begin(), results.results.end(),
        [](const Result& result) { return result.change && result.change->trend != Trend::added; });
    if (!compared) return "not one case could be compared";
  }
  const bool ran = std::any_of(results.results.begin(), results.results.end(),
                               [](const Result& result) { return result.status != Status::unsupported; });
  return ran ? "" : "not one case ran";
}

bool gate_passes(const Results& results) {
  return shortfall(results).empty() &&
         std::none_of(results.results.begin(), results.results.end(),
                      [&](const Result& result) { return fails_gate(result, results.context); });
}

}  // namespace opgate
