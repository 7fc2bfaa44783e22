// Experiments that run the same inputs again, or with different poison around them.
#include <algorithm>

#include "harness/verify/diagnose/hypotheses.hpp"
#include "harness/verify/judge.hpp"

namespace opgate::diagnosis {
namespace {

/// Runs with zeros in place of the poison in one kind of memory.
Observation run_with_zeros_in(const Failure& failure, std::optional<Poison> PoisonPlan::* memory) {
  PoisonPlan plan = failure.attempt.poison_plan();
  (plan.*memory).reset();
  return failure.attempt.run_with(plan);
}

bool differs(const Failure& failure, const Observation& other) {
  return !differing_elements(failure.got(), other.outputs[failure.output]).empty();
}

/// Returns `cause` if the result depends on what one kind of memory holds. A race may change the result in
/// any one run, so each of the two results must be seen twice.
Conclusion if_result_depends_on(const Failure& failure, std::optional<Poison> PoisonPlan::* memory,
                                const Conclusion& cause) {
  const Observation with_zeros = run_with_zeros_in(failure, memory);
  if (!differs(failure, with_zeros)) return {};
  const size_t output = failure.output;
  const bool repeats =
      !differs(failure, failure.attempt.run_with(failure.attempt.poison_plan())) &&
      differing_elements(with_zeros.outputs[output], run_with_zeros_in(failure, memory).outputs[output])
          .empty();
  return repeats ? cause : conclude(Kind::race, "the result differs between runs on the same inputs");
}

bool holds_its_poison(const Failure& failure) {
  return std::ranges::all_of(
      failure.wrong, [&](int64_t index) { return failure.got().bits(index) == failure.before.bits(index); });
}

/// This many elements can't all equal their poison by chance. So a large case, which is slow, need not run
/// again.
bool is_plainly_unwritten(const Failure& failure) {
  return failure.wrong.size() >= 1024 && !failure.attempt.runner.works_in_place() &&
         holds_its_poison(failure);
}

Conclusion describe_unwritten(const Failure& failure) {
  const std::string tail = tail_of(failure.got().shape(), failure.wrong);
  if (!tail.empty()) return conclude(Kind::tail, "{}, never written", tail);
  // A tensor that is smaller than one tile lies wholly in a partial tile.
  const bool whole = std::ssize(failure.wrong) == failure.got().numel() && failure.can_vary();
  if (const Conclusion tiles = whole ? needs_whole_tiles(failure) : std::nullopt)
    return conclude(tiles->kind, "{}: nothing was written", tiles->text);
  return conclude(Kind::unwritten, "the wrong elements were never written");
}

}  // namespace

Conclusion differs_between_runs(const Failure& failure) {
  for (int turn = 0; turn < 2 && !is_plainly_unwritten(failure); ++turn) {
    if (differs(failure, failure.attempt.run()))
      return conclude(Kind::race, "the result differs between runs on the same inputs");
  }
  return {};
}

Conclusion never_written(const Failure& failure) {
  if (failure.attempt.runner.works_in_place()) return {};
  if (is_plainly_unwritten(failure)) return describe_unwritten(failure);
  const Observation cleared = run_with_zeros_in(failure, &PoisonPlan::outputs);
  if (!differs(failure, cleared)) return {};
  const auto still_zero = [&](int64_t index) { return cleared.outputs[failure.output].bits(index) == 0; };
  if (holds_its_poison(failure) && std::ranges::all_of(failure.wrong, still_zero))
    return describe_unwritten(failure);
  return all_pass(failure.expected, cleared.outputs)
             ? conclude(Kind::unwritten,
                        "it is right only if the output starts as zeros, so it adds to what was there")
             : std::nullopt;
}

Conclusion reads_padding(const Failure& failure) {
  const auto has_gaps = [](const Value& value) { return !value.desc.is_contiguous(); };
  if (std::ranges::none_of(failure.attempt.graph.values(), has_gaps)) return {};
  return if_result_depends_on(
      failure, &PoisonPlan::input_gaps,
      conclude(Kind::padding,
               "an input's padding was read: the result changes with what its gaps or unused lanes hold"));
}

Conclusion reads_past_an_end(const Failure& failure) {
  return if_result_depends_on(
      failure, &PoisonPlan::input_guards,
      conclude(Kind::out_of_bounds,
               "it reads past an input's end: the result changes with the values stored there"));
}

}  // namespace opgate::diagnosis
