#include "harness/verify/result_builder.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "backends/inspection.hpp"
#include "harness/verify/error_map.hpp"
#include "harness/verify/findings.hpp"
#include "harness/verify/nonfinite.hpp"
#include "harness/verify/tolerance.hpp"
#include "harness/verify/weakness.hpp"

namespace opgate {
namespace {

std::string share(size_t count, const Tensor& tensor, const std::string& name) {
  return fmt::format("{} of {} elements of {}", count, tensor.numel(), name);
}

int64_t judged_elements(const Attempt& attempt) {
  int64_t elements = 0;
  for (size_t output = 0; output < attempt.expected.size(); ++output)
    elements += attempt.omits(output) ? 0 : attempt.expected[output].numel();
  return elements;
}

const std::string& output_name(const Graph& graph, size_t output) {
  return graph.value(graph.outputs()[output]).name;
}

}  // namespace

std::string joined(const std::string& outer, const std::string& part) {
  return outer + (outer.empty() || part.empty() ? "" : ", ") + part;
}

void ResultBuilder::begin(std::string where) {
  where_ = std::move(where);
  strength_ = {};
}

void ResultBuilder::note(std::string sentence) {
  if (std::ranges::count(result_.notes, sentence) == 0) result_.notes.push_back(std::move(sentence));
}

void ResultBuilder::blame(const Graph& graph, size_t node) {
  const NodeSpec& spec = graph.nodes()[node].spec;
  result_.first_wrong_node = NodePlace{static_cast<int64_t>(node), spec.op->name, spec.module};
}

void ResultBuilder::fail(const std::string& message) {
  result_.message += !result_.message.empty() ? "; " : where_.empty() ? "" : where_ + ": ";
  result_.message += message;
  result_.status = Status::fail;
}

void ResultBuilder::show(const std::string& tensor, const Expected& expected, const Tensor& got,
                         const Judgement& judgement) {
  result_.wrong += std::ssize(judgement.wrong);
  if (!result_.worst.empty()) return;
  result_.worst = worst_mismatches(tensor, expected, got, judgement);
  result_.error_map = error_map(got.shape(), judgement.wrong);
}

Observation ResultBuilder::run(const Attempt& attempt) {
  try {
    return attempt.run();
  } catch (const OverBudget&) {
    judge_findings(attempt);
    throw;
  } catch (const EndlessLoop&) {
    judge_findings(attempt);
    throw;
  }
}

void ResultBuilder::judge_findings(const Attempt& attempt) {
  // Reports show the finding itself, so the failure needs no message.
  if (add_findings(findings_of(attempt), result_)) result_.status = Status::fail;
}

int64_t ResultBuilder::judge_outputs(const Attempt& attempt, const Observation& seen) {
  int64_t unconstrained = 0;
  for (size_t output = 0; output < attempt.expected.size(); ++output) {
    if (attempt.omits(output)) continue;
    const Tensor& got = seen.outputs[output];
    const Judgement judgement = judge(attempt.expected[output], seen.outputs, output);
    unconstrained += judgement.unconstrained;
    result_.budget_used = std::max(result_.budget_used, judgement.budget_used);
    if (judgement.wrong.empty()) continue;

    const std::string& name = output_name(attempt.graph, output);
    const Tensor before = attempt.runner.before(output);
    const auto unwritten = std::ranges::count_if(
        judgement.wrong, [&](int64_t index) { return got.bits(index) == before.bits(index); });
    fail(share(judgement.wrong.size(), got, name) + " are wrong" +
         (unwritten > 0 ? fmt::format(", {} of them unwritten", unwritten) : ""));
    show(name, attempt.expected[output], got, judgement);
  }
  return unconstrained;
}

void ResultBuilder::judge_run(const Attempt& attempt, const Observation& seen, const std::string& part) {
  const std::string outer = where_;
  where_ = joined(outer, part);
  const int64_t elements = judged_elements(attempt);
  result_.elements += elements;
  result_.unconstrained += judge_outputs(attempt, seen);
  judge_behaviour(attempt, seen);
  if (failed()) {
    if (diagnose_) diagnose_(attempt, seen, result_);
    if (auto sentence = nonfinite_note(attempt, seen, result_.diagnosis)) note(std::move(*sentence));
  } else if (elements > 0) {
    const bool tight_so_far = strength_.tight || !strength_.weakness;
    if (!strength_.is_weak()) strength_.weakness = weakness_of(attempt.expected);
    strength_.tight = tight_so_far && !strength_.is_weak() && is_tight(attempt.expected);
    strength_.varied = strength_.varied || is_varied(attempt.expected);
    if (attempt.runner.prepacks()) judge_later_runs(attempt);
  }
  where_ = outer;
}

void ResultBuilder::judge_graph_outputs(const Attempt& attempt, const Observation& seen) {
  const int64_t elements = judged_elements(attempt);
  result_.elements += elements;
  result_.unconstrained += judge_outputs(attempt, seen);
  if (elements > 0) strength_.add({weakness_of(attempt.expected)});
  if (!failed()) return;
  result_.diagnosis = {DiagnosisKind::golden,
                       "each node that has a derived bound is within it, but the graph's outputs are outside "
                       "the case's tolerance"};
}

void ResultBuilder::judge_later_runs(const Attempt& attempt) {
  where_ = joined(where_, "on a later run");
  // With the old outputs in place, a kernel that adds to them is wrong. With new poison, one that skips them
  // is.
  for (const bool poisons_outputs : {false, true}) {
    const Observation seen = attempt.run_again(poisons_outputs);
    judge_outputs(attempt, seen);
    judge_behaviour(attempt, seen);
    if (!failed()) continue;
    if (!result_.diagnosis)
      result_.diagnosis = {
          DiagnosisKind::state,
          "the first run is right and a later run on the same inputs is not, so look for a dispatch "
          "that changes what the `once` dispatch has prepared"};
    if (diagnose_) diagnose_(attempt, seen, result_);
    return;
  }
}

void ResultBuilder::judge_repeats(const Attempt& attempt, const Observation& first, int runs) {
  for (int turn = 2; turn <= runs && !failed(); ++turn) {
    const Observation again = attempt.run_again(true);
    judge_same(attempt.graph, again.outputs, first.outputs, fmt::format("between runs 1 and {}", turn),
               {DiagnosisKind::race, "the result differs between runs on the same inputs"});
    judge_behaviour(attempt, again);
    if (failed() && diagnose_) diagnose_(attempt, again, result_);
  }
}

void ResultBuilder::judge_behaviour(const Attempt& attempt, const Observation& seen) {
  for (const StrayWrite& stray_write : seen.stray_writes) fail(stray_write.message);
  judge_findings(attempt);
}

void ResultBuilder::judge_goldens(const Graph& graph, std::span<const std::optional<Tensor>> goldens,
                                  std::span<const Expected> expected, const std::string& rule) {
  std::vector<Tensor> given;
  given.reserve(expected.size());
  for (size_t output = 0; output < expected.size(); ++output) {
    given.push_back(goldens[output] ? *goldens[output] : expected[output].rounded());
  }
  for (size_t output = 0; output < expected.size(); ++output) {
    if (!goldens[output]) continue;
    const Judgement judgement = judge(expected[output], given, output);
    if (judgement.wrong.empty()) continue;
    const std::string name = "the golden for " + output_name(graph, output);
    fail(share(judgement.wrong.size(), given[output], name) + " lie outside " + rule);
    show(name, expected[output], given[output], judgement);
    result_.diagnosis = {DiagnosisKind::golden,
                         "the case's golden and the reference disagree, whatever the kernel does"};
  }
}

void ResultBuilder::judge_same(const Graph& graph, std::span<const Tensor> got, std::span<const Tensor> want,
                               const std::string& how, const Diagnosis& diagnosis) {
  for (size_t output = 0; output < got.size(); ++output) {
    const Judgement judgement{.wrong = differing_elements(got[output], want[output])};
    if (judgement.wrong.empty()) continue;
    const std::string& name = output_name(graph, output);
    fail(fmt::format("{} differ {}", share(judgement.wrong.size(), got[output], name), how));
    show(name, within_tolerance(want[output], {}, output), got[output], judgement);
    result_.diagnosis = diagnosis;
  }
}

}  // namespace opgate
