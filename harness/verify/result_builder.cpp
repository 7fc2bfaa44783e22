#include "harness/verify/result_builder.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "harness/verify/error_map.hpp"
#include "harness/verify/tolerance.hpp"

namespace opgate {
namespace {

std::string share(size_t count, const Tensor& tensor, const std::string& name) {
  return fmt::format("{} of {} elements of {}", count, tensor.numel(), name);
}

const std::string& output_name(const Graph& graph, size_t output) {
  return graph.value(graph.outputs()[output]).name;
}

}  // namespace

void ResultBuilder::begin(std::string where) {
  where_ = std::move(where);
  elements_ = 0;
  unconstrained_ = 0;
  zeros_pass_ = false;
}

void ResultBuilder::end() {
  any_strong_ = any_strong_ || !(zeros_pass_ || 2 * unconstrained_ > elements_);
  result_.weak = !failed() && !any_strong_;
}

void ResultBuilder::fail(const std::string& message) {
  result_.message += failed() ? "; " : where_.empty() ? "" : where_ + ": ";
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

void ResultBuilder::judge_run(const Attempt& attempt, const Observation& seen,
                              std::span<const Expected> expected, const std::string& part) {
  const std::string outer = where_;
  if (!part.empty()) where_ = outer.empty() ? part : outer + ", " + part;
  for (size_t output = 0; output < expected.size(); ++output) {
    const Tensor& got = seen.outputs[output];
    const Judgement judgement = judge(expected[output], seen.outputs, output);
    elements_ += got.numel();
    unconstrained_ += judgement.unconstrained;
    result_.elements += got.numel();
    result_.unconstrained += judgement.unconstrained;
    result_.budget_used = std::max(result_.budget_used, judgement.budget_used);
    if (judgement.wrong.empty()) continue;

    const std::string& name = output_name(attempt.graph, output);
    const Tensor before = attempt.runner.before(output);
    const auto unwritten = std::ranges::count_if(
        judgement.wrong, [&](int64_t index) { return got.bits(index) == before.bits(index); });
    fail(share(judgement.wrong.size(), got, name) + " are wrong" +
         (unwritten > 0 ? fmt::format(", {} of them unwritten", unwritten) : ""));
    show(name, expected[output], got, judgement);
  }
  zeros_pass_ = zeros_pass_ || zeros_would_pass(expected);
  judge_memory(seen);
  if (failed() && diagnose_) diagnose_({attempt, seen, expected}, result_);
  where_ = outer;
}

void ResultBuilder::judge_memory(const Observation& seen) {
  for (const StrayWrite& stray_write : seen.stray_writes) fail(stray_write.message);
}

void ResultBuilder::judge_goldens(const Graph& graph, std::span<const std::optional<Tensor>> goldens,
                                  std::span<const Expected> expected) {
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
    fail(share(judgement.wrong.size(), given[output], name) + " lie outside the derived bound");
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
