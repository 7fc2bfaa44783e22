#include "reports/render/prose.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include "reports/render/bugs.hpp"
#include "reports/render/text.hpp"

namespace opgate {
namespace {

/// If there are at most this many failures, each is shown in full.
constexpr size_t kFewFailures = 8;

std::string describe_device(const Context& context) {
  std::string line = context.device.empty() ? context.backend : context.device;
  if (!context.driver.empty()) line += ", " + context.driver;
  if (!context.dispatches) line += fmt::format(", seed {}", context.seed);
  if (context.shards > 1) line += fmt::format(", shard {}/{}", context.shard, context.shards);
  return printable_line(line);
}

std::string describe_method(const Results& results) {
  std::set<std::string> caches;
  std::set<std::string> clocks;
  for (const Result& result : results.results) {
    if (!result.timing) continue;
    caches.insert(result.timing->cold ? "cold cache" : "warm cache");
    clocks.insert(result.timing->host_clock ? "the host's clock" : "the device's timestamps");
  }
  if (caches.empty()) return "";
  return fmt::format("timed by {}, with a {}", fmt::join(clocks, " and "), fmt::join(caches, " and a "));
}

std::string describe_peaks(const Context& context) {
  if (!context.peak_gb_per_s || !context.peak_gflop_per_s) return "";
  std::string line =
      fmt::format("measured peaks: {} GB/s, {} GFLOP/s in f32", format_figure(*context.peak_gb_per_s),
                  format_figure(*context.peak_gflop_per_s));
  if (context.peak_matrix_gflop_per_s) {
    line += fmt::format(", {} GFLOP/s in f16 matrices", format_figure(*context.peak_matrix_gflop_per_s));
  }
  return line;
}

std::string describe_change(const Change& change) {
  switch (change.trend) {
    case Trend::broken: return "it did not fail before";
    case Trend::missing: return "it ran before, and is now missing";
    case Trend::dropped: return "it ran before, and is no longer supported";
    default: break;
  }
  if (!change.ratio) return change.trend == Trend::inconclusive ? "it has no time on either side" : "";
  const std::string interval = change.low && change.high
                                   ? format_change(*change.low) + " to " + format_change(*change.high)
                                   : "too few repetitions for an interval";
  return fmt::format("its time changed by {} ({})", format_change(*change.ratio), interval);
}

/// One bug can get several diagnoses, and the most common kind is the most likely to be right. So groups are
/// sorted by how common their kind is, then by size. A group with no diagnosis counts only its own cases.
std::vector<std::vector<const Result*>> most_common_first(std::vector<std::vector<const Result*>> groups) {
  const auto kind = [](const auto& group) {
    return group[0]->diagnosis ? std::optional(group[0]->diagnosis->kind) : std::nullopt;
  };
  std::map<std::optional<DiagnosisKind>, size_t> failures;
  for (const auto& group : groups) failures[kind(group)] += group.size();
  std::ranges::stable_sort(groups, std::greater(), [&](const auto& group) {
    return std::pair(kind(group) ? failures[kind(group)] : group.size(), group.size());
  });
  return groups;
}

}  // namespace

std::string cause_of(const Result& result) {
  if (const Finding* finding = first_unallowed(result.findings)) return bug_key(*finding);
  const std::string symptom = result.diagnosis ? to_string(*result.diagnosis) : failure_headline(result);
  return fmt::format("{} {} {} {}", failure_kind(result), result.op, fmt::join(result.kernels, " "),
                     without_numbers(symptom));
}

std::vector<std::string> describe_run(const Results& results) {
  std::vector<std::string> lines{describe_device(results.context), describe_method(results),
                                 describe_peaks(results.context)};
  if (results.context.threshold && !lines[1].empty()) {
    lines.push_back(
        fmt::format("changes in time of up to {:g}% count as no change", *results.context.threshold * 100));
  }
  std::erase(lines, "");
  return lines;
}

const std::string& failure_kind(const Result& result) {
  const bool by_change =
      result.change && (!is_failure(result.status) || result.change->trend == Trend::missing);
  return by_change ? to_string(result.change->trend) : to_string(result.status);
}

std::string failure_headline(const Result& result) {
  if (const Finding* finding = first_unallowed(result.findings); finding != nullptr && result.message.empty())
    return printable_line(finding->message);
  const std::vector<std::string> lines = failure_lines(result);
  return lines.empty() ? to_string(result.status) : lines.front();
}

std::vector<std::string> failure_lines(const Result& result) {
  std::vector<std::string> lines;
  const auto add = [&](std::string_view label, const std::string& text) {
    std::istringstream stream(printable(text));
    for (std::string line; std::getline(stream, line); label = "") lines.push_back(std::string(label) + line);
  };
  add("", result.message);
  if (result.change) add("", describe_change(*result.change));
  if (result.wrong > 0) {
    const std::string count = fmt::format("{} of {}", result.wrong, result.elements);
    if (result.message.find(count) == std::string::npos) add("", count + " elements are wrong");
  }
  add("device: ", result.device);
  add("kernel: ", fmt::format("{}", fmt::join(result.kernels, ", ")));
  add("rounds: ", fmt::format("{}", fmt::join(result.roundings, "; ")));
  for (const Mismatch& worst : result.worst) {
    add("  ", fmt::format("{}[{}]: got {}, wanted {}{}{}", worst.tensor, fmt::join(worst.index, ", "),
                          worst.got, worst.wanted, worst.allowed.empty() ? "" : ", allowed ", worst.allowed));
  }
  if (!result.error_map.empty()) add("", "map of the wrong elements (#):");
  for (const std::string& row : result.error_map) add("  ", row);
  if (result.diagnosis) add("diagnosis: ", to_string(*result.diagnosis));
  for (const std::string& note : result.notes) add("note: ", note);
  add("reproducer: ", result.reproducer.value_or(""));
  add("run again: ", result.rerun);
  return lines;
}

std::vector<std::vector<const Result*>> failure_groups(const Results& results) {
  std::vector<std::vector<const Result*>> singles;
  for (const Result& result : results.results) {
    if (result.fails_run && !fails_with_finding(result)) singles.push_back({&result});
  }
  if (singles.size() <= kFewFailures) return most_common_first(std::move(singles));

  std::vector<std::vector<const Result*>> groups;
  std::map<std::string, size_t> group_of;
  for (const auto& single : singles) {
    const auto [entry, is_new] = group_of.try_emplace(cause_of(*single[0]), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(single[0]);
  }
  return most_common_first(std::move(groups));
}

}  // namespace opgate
