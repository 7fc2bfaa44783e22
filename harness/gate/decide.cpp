#include "harness/gate/decide.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace opgate {
namespace {

/// `compare` judges only what changed, so it does not fail a case that failed in the baseline too.
bool judges_only_changes(const Context& context) { return context.command == "compare"; }

bool fails_run(const Result& result, const Context& context) {
  if (result.change) {
    switch (result.change->trend) {
      case Trend::slower:
      case Trend::broken:
      case Trend::missing:
      case Trend::dropped: return true;
      case Trend::inconclusive:
        if (context.strict) return true;
        break;
      default: break;
    }
  }
  if (judges_only_changes(context)) return false;
  // In other commands a finding is only a warning.
  if (context.command == "check" && result.status != Status::xfail &&
      first_unallowed(result.findings) != nullptr)
    return true;
  return is_failure(result.status);
}

/// How much a result says about its kernel, from least to most.
enum class Evidence : uint8_t { none, failed_before_too, empty, weak, enough };

Evidence evidence_from(const Result& result, const Context& context) {
  if (result.status == Status::unsupported) return Evidence::none;
  if (is_failure(result.status) && !fails_run(result, context)) return Evidence::failed_before_too;
  // A case that failed was able to fail, and an expected failure would fail the run by passing.
  if (result.status != Status::pass) return Evidence::enough;
  // Counts of elements are optional in a results file that another program wrote.
  // The dispatches of a program have no reference, so none of their elements is compared.
  const bool counted = !context.opgate_version.empty() && !context.dispatches;
  if (counted && result.elements == 0) {
    // A kernel of the user's is not even dispatched for an empty output.
    return context.allow_weak && result.kernel.empty() ? Evidence::enough : Evidence::empty;
  }
  const bool weak = result.weak || (counted && result.elements <= result.unconstrained);
  return weak && !context.allow_weak ? Evidence::weak : Evidence::enough;
}

/// One shortfall for each named kernel that met no case that could have failed.
std::vector<Shortfall> unchecked_kernels(const Results& results) {
  std::map<std::string, Evidence> best;
  for (const NamedKernel& kernel : results.context.kernels) best[kernel.name];
  for (const Result& result : results.results) {
    Evidence& evidence = best[result.kernel];
    evidence = std::max(evidence, evidence_from(result, results.context));
  }
  std::vector<Shortfall> shortfalls;
  for (const auto& [kernel, evidence] : best) {
    if (evidence == Evidence::none) shortfalls.push_back({Shortfall::Kind::no_case_ran, kernel});
    if (evidence == Evidence::failed_before_too)
      shortfalls.push_back({Shortfall::Kind::nothing_passed, kernel});
    if (evidence == Evidence::empty) shortfalls.push_back({Shortfall::Kind::only_empty, kernel});
    if (evidence == Evidence::weak) shortfalls.push_back({Shortfall::Kind::only_weak, kernel});
  }
  return shortfalls;
}

template <class Predicate>
bool any_result(const Results& results, Predicate holds) {
  return std::ranges::any_of(results.results, holds);
}

/// A reason that makes the run fail, whatever kernels it named and whatever the other shards did.
std::optional<Shortfall::Kind> fatal_shortfall(const Results& results) {
  const Context& context = results.context;
  const bool lacks_results =
      context.shards == 1 && std::ssize(results.results) < context.selected - context.left_out;
  if (!context.complete || lacks_results) return Shortfall::Kind::incomplete;
  if (context.dispatches && context.dispatches->checked <= 0) return Shortfall::Kind::no_dispatch_checked;
  if (context.command == "mutate" && !results.mutation) return Shortfall::Kind::no_mutant_tried;
  if (results.mutation) {
    if (results.mutants.empty()) return Shortfall::Kind::no_mutant_tried;
    const auto caught = static_cast<double>(std::ranges::count(results.mutants, true, &Mutant::caught));
    if (100 * caught <
        results.mutation->required_percent.value_or(0) * static_cast<double>(results.mutants.size()))
      return Shortfall::Kind::too_few_caught;
  }
  const auto was_compared = [](const Result& result) {
    return result.change && result.change->trend != Trend::added;
  };
  if (context.threshold && !any_result(results, was_compared)) return Shortfall::Kind::nothing_compared;
  if (!any_result(results, [](const Result& result) { return result.status != Status::unsupported; }))
    return Shortfall::Kind::no_case_ran;
  return std::nullopt;
}

/// The reasons why a comparison can't say that nothing got worse.
std::vector<Shortfall> doubts_about_comparison(const Results& results) {
  const Context& context = results.context;
  std::vector<Shortfall> doubts;
  if (context.baseline_incomplete) doubts.push_back({Shortfall::Kind::baseline_incomplete});
  const auto was_timed = [](const Result& result) { return result.change && result.change->ratio; };
  const auto is_undecided = [](const Result& result) {
    return result.change && result.change->trend == Trend::inconclusive;
  };
  if (context.compared == "bench" && !any_result(results, was_timed)) {
    doubts.push_back({Shortfall::Kind::nothing_timed});
  } else if (!context.strict && any_result(results, is_undecided)) {
    doubts.push_back({Shortfall::Kind::undecided_changes});
  }
  return doubts;
}

}  // namespace

Decision decision_for(const Results& results) {
  const Context& context = results.context;
  std::vector<Shortfall> fatal;
  std::vector<Shortfall> doubts;
  const auto add = [](std::vector<Shortfall>& list, const std::vector<Shortfall>& more) {
    list.insert(list.end(), more.begin(), more.end());
  };
  fatal.reserve(context.complaints.size());
  for (const std::string& complaint : context.complaints)
    fatal.push_back({Shortfall::Kind::bad_selection, complaint});
  if (const auto kind = fatal_shortfall(results)) {
    fatal.push_back({*kind});
  } else {
    std::vector<Shortfall>& of_comparison = context.strict ? fatal : doubts;
    add(of_comparison, doubts_about_comparison(results));
    const std::vector<Shortfall> unchecked = unchecked_kernels(results);
    if (context.shards > 1 && !unchecked.empty()) {
      add(doubts, unchecked);
      doubts.push_back({Shortfall::Kind::needs_other_shards});
    } else {
      add(judges_only_changes(context) ? of_comparison : fatal, unchecked);
    }
  }
  if (!fatal.empty() || any_result(results, [&](const Result& result) { return fails_run(result, context); }))
    return {Decision::Outcome::failed, fatal};
  return {doubts.empty() ? Decision::Outcome::passed : Decision::Outcome::inconclusive, doubts};
}

void decide(Results& results) {
  results.decision = decision_for(results);
  for (Result& result : results.results) result.fails_run = fails_run(result, results.context);
}

int exit_status_for(const Decision& decision) {
  return decision.outcome == Decision::Outcome::failed ? kExitFailed : kExitPassed;
}

}  // namespace opgate
