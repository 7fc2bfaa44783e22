#include "harness/verify/diagnose/diagnose.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "harness/verify/diagnose/hypotheses.hpp"
#include "harness/verify/diagnose/simulate.hpp"

namespace opgate {
namespace diagnosis {
namespace {

struct Step {
  Hypothesis hypothesis;
  bool varies = true;  ///< It needs `Failure::can_vary`.
};

// The experiments with the strongest evidence come first. A later one may assume that the earlier ones found
// nothing.

constexpr std::array<Step, 9> kMemorySteps{{
    {returns_unwritten_memory, false},
    {differs_between_runs, false},
    {mishandles_layout},
    {never_written, false},
    {reads_padding, false},
    {mishandles_broadcast},
    {reads_past_an_end, false},
    {returns_a_stored_answer},  // After those above: poison that is read also hides the inputs.
    {narrows_an_index, false},
}};

constexpr std::array<Step, 3> kBlockSteps{
    {{rounds_activations}, {misreads_blocks}, {miswrites_blocks, false}}};

constexpr std::array<Step, 24> kValueSteps{{
    {stops_short_of_a_limit, false},
    {starts_at_zero},
    {mishandles_nan},
    {ignores_an_argument},
    {breaks_ties_otherwise},
    {is_off_by_a_factor},
    {misuses_an_attribute},
    {reads_a_foreign_slice},
    {flips_signs, false},
    {passes_integers_through_floats},
    {rounds_to_f16_on_ordinary_values},
    {ignores_a_tail},
    {loses_a_lane},
    {ignores_an_element},
    {leaves_its_range},
    {wrong_at_special_inputs},
    {cancels},
    {mishandles_special_values},
    {loses_precision},
    {mishandles_signs},
    {wrong_in_a_tail, false},
    {misplaces_values, false},
    {mishandles_a_partial_tile},
    {computes_something_else},
}};

Conclusion first_that_holds(std::span<const Step> steps, const Failure& failure) {
  const bool can_vary = failure.can_vary();
  for (const Step& step : steps) {
    if (step.varies && !can_vary) continue;
    if (Conclusion found = step.hypothesis(failure)) return found;
  }
  return {};
}

Conclusion diagnose_stray_write(const StrayWrite& stray_write) {
  switch (stray_write.kind) {
    case StrayWrite::Kind::guard: return conclude(Kind::out_of_bounds, "it writes outside a tensor");
    case StrayWrite::Kind::gap: return conclude(Kind::padding, "it writes between a tensor's elements");
    case StrayWrite::Kind::lane:
      return conclude(Kind::padding, "it leaves values in the unused lanes of a texel, but promises zeros");
    default: return conclude(Kind::changed_input, "it writes to an input");
  }
}

/// Diagnoses the same call on ordinary random values, because NaNs and huge numbers hide patterns in the
/// errors. Returns nothing if the kernel passes on ordinary values.
std::optional<Conclusion> on_ordinary_values(const Failure& failure, std::span<const Step> steps) {
  if (!failure.can_vary()) return std::nullopt;
  const Variation variation = failure.with_ordinary_values();
  const std::optional<std::vector<Expected>> expected = failure.expect(variation);
  if (!expected) return std::nullopt;
  const std::vector<Tensor> inputs = variation.present_inputs();
  GuardedRunner runner(failure.attempt.backend, variation.graph());
  const Attempt attempt{failure.attempt.backend, runner,   runner.graph(), inputs,
                        failure.attempt.poison,  *expected};
  const Observation seen = attempt.run();
  Failure plain(attempt, seen, failure.budget);
  if (plain.wrong.empty()) return std::nullopt;
  plain.ordinary = true;
  return std::make_optional(first_that_holds(steps, plain));
}

Conclusion explain(const Failure& failure) {
  const std::vector<StrayWrite>& stray_writes = failure.seen.stray_writes;
  if (!stray_writes.empty()) {
    // If there are wrong elements as well as a stray write, a wrong stride may cause both.
    const Conclusion found =
        !failure.wrong.empty() && failure.can_vary() ? mishandles_layout(failure) : std::nullopt;
    return found ? found : diagnose_stray_write(stray_writes.front());
  }
  if (failure.wrong.empty()) return {};
  Conclusion found = first_that_holds(kMemorySteps, failure);
  if (found && found->kind == Kind::padding) {
    // A wrong address may point into the padding by accident.
    if (Conclusion foreign =
            on_ordinary_values(failure, std::array{Step{reads_a_foreign_slice}}).value_or(Conclusion{}))
      return foreign;
  }
  if (!found) found = first_that_holds(kBlockSteps, failure);
  if (found) return found;
  const std::optional<Conclusion> plain = on_ordinary_values(failure, kValueSteps);
  return plain ? *plain : first_that_holds(kValueSteps, failure);
}

}  // namespace
}  // namespace diagnosis

void diagnose(const Attempt& attempt, const Observation& seen, Result& result) {
  diagnosis::diagnose_on_interpreter(attempt, result);
  if (result.diagnosis) return;
  diagnosis::ExperimentBudget budget;
  result.diagnosis = diagnosis::explain({attempt, seen, budget});
}

}  // namespace opgate
