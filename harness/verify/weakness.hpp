#pragma once

#include <span>

#include "ops/numerics/expected.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// Why a check against these expected outputs could hardly fail; `none` if it could well fail.
Weakness weakness_of(std::span<const Expected> expected);

/// Whether most elements may be off by only a few roundings, as they are when the sums in the op are exact.
bool is_tight(std::span<const Expected> expected);

/// False if the true values of each output are all zero, or are booleans that are all true.
bool is_varied(std::span<const Expected> expected);

/// The median magnitude of the true values that are finite and not zero, or 0 if there are none. For a large
/// output it is estimated from a sample.
double typical_magnitude(const Expected& expected);

/// The larger of the errors that a float element may have in the two directions; 0 for NaN and infinities.
double allowed_error(const Interval& interval);

}  // namespace opgate
