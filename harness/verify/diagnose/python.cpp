// Faults that only a Python function can have, since it allocates its own outputs and keeps its own state.
#include <algorithm>

#include "harness/verify/diagnose/hypotheses.hpp"

namespace opgate::diagnosis {
namespace {

bool is_python_function(const Failure& failure) {
  const auto& kernel = failure.attempt.graph.nodes().front().spec.kernel.user;
  return kernel && kernel->function;
}

}  // namespace

Conclusion returns_unwritten_memory(const Failure& failure) {
  // As POISON in python/opgate/_host/devices.py.
  constexpr uint64_t kAllocationPoison = 0x7f7f'7f7f'7f7f'7f7f;
  const uint64_t poison = kAllocationPoison >> (64 - 8 * size_of(failure.got().dtype()));
  const auto holds_poison = [&](int64_t index) { return failure.got().bits(index) == poison; };
  if (!is_python_function(failure) || !std::ranges::all_of(failure.wrong, holds_poison)) return {};
  const std::string tail = tail_of(failure.got().shape(), failure.wrong);
  if (!tail.empty()) return conclude(Kind::tail, "{}, never written", tail);
  return conclude(Kind::unwritten, "the wrong elements of the returned array were never written");
}

Conclusion returns_a_stored_answer(const Failure& failure) {
  if (!is_python_function(failure)) return {};
  const Variation other = failure.with_ordinary_values();
  const auto expected = failure.expect(other);
  if (!expected || (*expected)[failure.output].rounded() == failure.wanted().rounded()) return {};
  const auto outputs = failure.run(other);
  if (!outputs || (*outputs)[failure.output] != failure.got()) return {};
  return conclude(Kind::state,
                  "the result stays the same when the inputs change, so it is a constant or a cached answer");
}

}  // namespace opgate::diagnosis
