#pragma once

#include <fmt/format.h>

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "harness/verify/diagnose/failure.hpp"
#include "reports/results/diagnosis.hpp"

namespace opgate::diagnosis {

using Kind = DiagnosisKind;
using Conclusion = std::optional<Diagnosis>;

/// A diagnosis whose text says what was seen.
template <class... Args>
Conclusion conclude(Kind kind, fmt::format_string<Args...> text, Args&&... args) {
  return Diagnosis{kind, fmt::format(text, std::forward<Args>(args)...)};
}

/// Each hypothesis returns a diagnosis if its experiment finds the evidence, and otherwise nothing. None is
/// specific to one op.
using Hypothesis = Conclusion (*)(const Failure&);

// memory.cpp
Conclusion differs_between_runs(const Failure& failure);
Conclusion never_written(const Failure& failure);
Conclusion reads_padding(const Failure& failure);
Conclusion reads_past_an_end(const Failure& failure);
// python.cpp
Conclusion returns_unwritten_memory(const Failure& failure);
Conclusion returns_a_stored_answer(const Failure& failure);
// addressing.cpp
Conclusion mishandles_layout(const Failure& failure);
Conclusion mishandles_broadcast(const Failure& failure);
Conclusion narrows_an_index(const Failure& failure);
Conclusion reads_a_foreign_slice(const Failure& failure);
Conclusion misplaces_values(const Failure& failure);
// block_inputs.cpp and block_outputs.cpp
Conclusion misreads_blocks(const Failure& failure);
Conclusion miswrites_blocks(const Failure& failure);
// tails.cpp
Conclusion wrong_in_a_tail(const Failure& failure);
Conclusion ignores_a_tail(const Failure& failure);
Conclusion loses_a_lane(const Failure& failure);
Conclusion ignores_an_element(const Failure& failure);
Conclusion needs_whole_tiles(const Failure& failure);
Conclusion mishandles_a_partial_tile(const Failure& failure);
/// Describes where the wrong elements are, if they are all at the end of a dim: "only the last 2 columns (18
/// is 2 past...)".
std::string tail_of(const Shape& shape, std::span<const int64_t> wrong);
// range.cpp
Conclusion stops_short_of_a_limit(const Failure& failure);
Conclusion mishandles_nan(const Failure& failure);
Conclusion starts_at_zero(const Failure& failure);
Conclusion leaves_its_range(const Failure& failure);
// precision.cpp
Conclusion passes_integers_through_floats(const Failure& failure);
Conclusion cancels(const Failure& failure);
Conclusion rounds_to_f16_on_ordinary_values(const Failure& failure);
Conclusion loses_precision(const Failure& failure);
Conclusion rounds_activations(const Failure& failure);
// meaning.cpp
Conclusion ignores_an_argument(const Failure& failure);
Conclusion misuses_an_attribute(const Failure& failure);
Conclusion is_off_by_a_factor(const Failure& failure);
Conclusion breaks_ties_otherwise(const Failure& failure);
Conclusion flips_signs(const Failure& failure);
Conclusion wrong_at_special_inputs(const Failure& failure);
Conclusion mishandles_special_values(const Failure& failure);
Conclusion mishandles_signs(const Failure& failure);
Conclusion computes_something_else(const Failure& failure);

}  // namespace opgate::diagnosis
