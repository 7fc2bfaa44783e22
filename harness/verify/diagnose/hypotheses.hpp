#pragma once

#include <span>
#include <string>

#include "harness/verify/diagnose/failure.hpp"

namespace opgate::diagnosis {

/// Each hypothesis returns a diagnosis if its experiment finds the evidence, and otherwise nothing. None is
/// specific to one op.
using Hypothesis = std::string (*)(const Failure&);

// memory.cpp
std::string differs_between_runs(const Failure& failure);
std::string remembers_the_last_run(const Failure& failure);
std::string never_written(const Failure& failure);
std::string reads_padding(const Failure& failure);
std::string reads_past_an_end(const Failure& failure);
// addressing.cpp
std::string mishandles_layout(const Failure& failure);
std::string mishandles_broadcast(const Failure& failure);
std::string narrows_an_index(const Failure& failure);
std::string reads_a_foreign_slice(const Failure& failure);
std::string misplaces_values(const Failure& failure);
// tails.cpp
std::string wrong_in_a_tail(const Failure& failure);
std::string ignores_a_tail(const Failure& failure);
std::string loses_a_lane(const Failure& failure);
std::string needs_whole_tiles(const Failure& failure);
std::string mishandles_a_partial_tile(const Failure& failure);
/// Describes where the wrong elements are, if they are all at the end of a dim: "only the last 2 columns (18
/// is 2 past...)".
std::string tail_of(const Shape& shape, std::span<const int64_t> wrong);
// range.cpp
std::string stops_short_of_a_limit(const Failure& failure);
std::string mishandles_nan(const Failure& failure);
std::string starts_at_zero(const Failure& failure);
std::string leaves_its_range(const Failure& failure);
// precision.cpp
std::string passes_integers_through_floats(const Failure& failure);
std::string cancels(const Failure& failure);
std::string loses_precision(const Failure& failure);
// meaning.cpp
std::string ignores_an_argument(const Failure& failure);
std::string misuses_an_attribute(const Failure& failure);
std::string is_off_by_a_factor(const Failure& failure);
std::string breaks_ties_otherwise(const Failure& failure);
std::string flips_signs(const Failure& failure);
std::string wrong_at_special_inputs(const Failure& failure);
std::string mishandles_special_values(const Failure& failure);
std::string mishandles_signs(const Failure& failure);
std::string computes_something_else(const Failure& failure);

}  // namespace opgate::diagnosis
