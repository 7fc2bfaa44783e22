#pragma once

#include <cstddef>
#include <span>

#include "harness/cases/case.hpp"
#include "ops/numerics/expected.hpp"

namespace opgate {

/// Fills memory with poison: values that a correct kernel neither reads nor leaves in an output. They are
/// NaNs, or huge numbers of either sign. The bits differ by position and by `random`, so that copying one
/// poisoned element onto another is detected. An integer is far from zero, and a bool is neither 0 nor 1.
void fill_poison(std::span<std::byte> memory, DType dtype, Poison poison, Random random);

/// Changes the poison in an output's storage wherever that value would pass as a result, such as NaN where
/// the result is NaN. An element that the kernel does not write is then always wrong, unless it is
/// unconstrained.
void make_poison_wrong(std::span<std::byte> storage, const TensorDesc& desc, const Expected& expected);

/// The case's own poison or, by default, one chosen from its id.
Poison poison_of(const Case& the_case);

}  // namespace opgate
