#include "harness/verify/storage_size.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/verify/judge.hpp"

namespace opgate {
namespace {

bool has_unconfirmed_size(const Case& the_case, const ElementFormat& format) {
  for (size_t input = 0; input < the_case.sources.size(); ++input) {
    const TensorDesc& desc = the_case.graph.value(the_case.graph.inputs()[input]).desc;
    if (&desc.format() == &format && format.is_opaque() && !the_case.sources[input].storage_size_confirmed)
      return true;
  }
  return false;
}

bool has_same_outputs(const Observation& a, const Observation& b) {
  return std::ranges::equal(a.outputs, b.outputs, [](const Tensor& x, const Tensor& y) {
    return differing_elements(x, y).empty();
  });
}

}  // namespace

std::optional<std::string> suspect_short_storage(const Case& the_case, const Attempt& attempt,
                                                 const Observation& seen) {
  if (!seen.stray_writes.empty()) return std::nullopt;
  for (const ValueId id : attempt.graph.inputs()) {
    const Value& value = attempt.graph.value(id);
    if (!has_unconfirmed_size(the_case, value.desc.format())) continue;
    PoisonPlan plan = attempt.poison_plan();
    plan.input_with_zero_guards = id;
    // The second run, with the first poison again, rules out a race.
    if (has_same_outputs(seen, attempt.run_with(plan)) ||
        !has_same_outputs(seen, attempt.run_with(attempt.poison_plan())))
      continue;
    return fmt::format(
        "the storage of {} may be truncated: it has {} bytes for {} values, and the result depends on memory "
        "outside it. "
        "opgate does not know the size of the format \"{}\". If the storage is complete, confirm its size "
        "with the key "
        "\"bytes\", and this becomes a failure of the kernel",
        value.name, value.desc.storage_bytes(), value.desc.numel(), value.desc.format().name);
  }
  return std::nullopt;
}

}  // namespace opgate
