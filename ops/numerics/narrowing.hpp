#pragma once

#include <cstdint>
#include <span>

#include "ops/numerics/ball.hpp"
#include "ops/numerics/precision.hpp"

namespace opgate {

/// How many consecutive elements of a row are rounded together: 1 for a float dtype.
int64_t block_length(Narrowing to);

/// The error bound of a number after it is rounded to a float dtype, in either direction, or flushed.
template <class R>
R narrowed_radius(Ball<R> number, DType dtype);

/// Raises each of `radii` to the error bound that its element of `block` has after the block is rounded. A
/// block at the end of a row may be short. The bound is zero for numbers that the format holds exactly.
/// docs/verdicts.md derives it.
template <class R>
void allow_narrowing(Narrowing to, std::span<const Ball<R>> block, std::span<R> radii);

}  // namespace opgate
