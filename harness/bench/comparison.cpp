#include "harness/bench/comparison.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "harness/bench/interval.hpp"
#include "reports/results/speed.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

constexpr double kFamilyRisk = 0.01;

Trend trend_of_status(Status before, Status after) {
  if (before == after) return Trend::same;
  if (is_failure(after)) return is_failure(before) ? Trend::same : Trend::broken;
  if (after == Status::unsupported) return Trend::dropped;
  if (before == Status::unsupported) return Trend::added;
  if (after == Status::pass) return Trend::fixed;
  return before == Status::pass ? Trend::broken : Trend::same;
}

void check_comparable(const Context& before, const Context& after, bool any_device) {
  if (before.command != after.command || after.command == "compare") {
    fail("they are outputs of `{}` and `{}`; give two of `bench` or two of `run`", before.command,
         after.command);
  }
  if (before.device != after.device && !any_device) {
    fail(R"(they come from different devices, "{}" and "{}"; use --any-device to compare them anyway)",
         before.device, after.device);
  }
}

void check_same_method(const Result& before, const Result& after) {
  if (before.timing->cold != after.timing->cold) fail("only one of them timed {} with --cold", after.id);
  if (before.timing->host_clock != after.timing->host_clock) {
    fail("one of them timed {} by the host's clock, and the other by the device's", after.id);
  }
}

/// Makes a change inconclusive if the two benchmarks say nothing about the kernel's speed.
void withdraw_empty_claim(const Result& before, Result& after) {
  if (is_failure(before.status) && is_failure(after.status)) after.change->trend = Trend::inconclusive;
  if (!before.timing || !after.timing || after.change->trend == Trend::slower) return;
  if (before.timing->bytes == after.timing->bytes && before.timing->flops == after.timing->flops) return;
  after.change->trend = Trend::inconclusive;
  after.message = "the case has the same id as before, but a different size";
}

Result missing_case(const Result& before) {
  return {.id = before.id,
          .op = before.op,
          .status = Status::error,
          .dtype = before.dtype,
          .layout = before.layout,
          .change = Change{.trend = Trend::missing}};
}

}  // namespace

Change compare_times(std::span<const double> before, std::span<const double> after,
                     const ComparisonRule& rule) {
  const double old_us = median({before.begin(), before.end()});
  if (std::min(before.size(), after.size()) < kFewestRepetitions) {
    return {.trend = Trend::inconclusive,
            .old_us = old_us,
            .ratio = median({after.begin(), after.end()}) / old_us};
  }
  const double risk = kFamilyRisk / static_cast<double>(std::max<size_t>(rule.intervals, 1));
  const Ratio ratio =
      rule.paired ? paired_ratio(before, after, risk) : independent_ratio(before, after, risk);
  const double low = ratio.low / rule.most_drift;
  const double high = ratio.high / rule.least_drift;

  const double limit = 1 + rule.threshold;
  Trend trend = Trend::inconclusive;
  if (low > limit) trend = Trend::slower;
  if (high < 1 / limit) trend = Trend::faster;
  if (low >= 1 / limit && high <= limit) trend = Trend::same;
  return {.trend = trend, .old_us = old_us, .ratio = ratio.estimate, .low = low, .high = high};
}

Change compare_case(const Result& before, const Result& after, const ComparisonRule& rule) {
  if (before.timing && after.timing) {
    return compare_times(repetition_times(*before.timing), repetition_times(*after.timing), rule);
  }
  return {.trend = trend_of_status(before.status, after.status)};
}

ComparisonRule allowing_drift(ComparisonRule rule, const Context& before, const Context& after) {
  if (before.device != after.device || before.driver != after.driver) return rule;
  for (const auto peak : {&Context::peak_gb_per_s, &Context::peak_gflop_per_s}) {
    if (!((before.*peak).value_or(0) > 0 && (after.*peak).value_or(0) > 0)) continue;
    const double drift = *(before.*peak) / *(after.*peak);
    rule.least_drift = std::min(rule.least_drift, drift);
    rule.most_drift = std::max(rule.most_drift, drift);
  }
  return rule;
}

Results compare_runs(const Results& before, Results after, ComparisonRule rule, bool any_device) {
  check_comparable(before.context, after.context, any_device);
  rule = allowing_drift(rule, before.context, after.context);

  std::map<std::string_view, const Result*> unmatched;
  for (const Result& result : before.results) unmatched.emplace(result.id, &result);
  std::vector<std::pair<const Result*, Result*>> pairs;
  rule.intervals = 0;
  for (Result& result : after.results) {
    const auto match = unmatched.extract(result.id);
    if (match.empty()) {
      result.change = Change{.trend = is_failure(result.status) ? Trend::broken : Trend::added};
      continue;
    }
    pairs.emplace_back(match.mapped(), &result);
    if (!match.mapped()->timing || !result.timing) continue;
    check_same_method(*match.mapped(), result);
    ++rule.intervals;
  }
  for (const auto& [old_result, result] : pairs) {
    result->change = compare_case(*old_result, *result, rule);
    if (after.context.command == "bench") withdraw_empty_claim(*old_result, *result);
  }
  for (const Result& result : before.results) {
    if (unmatched.contains(result.id) && result.status != Status::unsupported) {
      after.results.push_back(missing_case(result));
    }
  }

  after.context.compared = std::exchange(after.context.command, "compare");
  after.context.baseline_incomplete = !before.context.complete;
  after.context.seconds = 0;
  after.context.threshold = rule.threshold;
  after.context.strict = rule.strict;
  return after;
}

}  // namespace opgate
