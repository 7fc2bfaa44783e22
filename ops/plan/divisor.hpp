#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "ops/plan/dispatch_builder.hpp"

namespace opgate {

/// Adds a member of the type `Divisor` of glsl/divisor.glsl, for a number below 2^31. Zero is taken as one,
/// because a shader then has nothing to divide.
inline void add_divisor(DispatchBuilder& builder, int64_t number) {
  const auto divisor = static_cast<uint64_t>(std::max<int64_t>(number, 1));
  const auto shift = static_cast<int64_t>(std::bit_width(divisor - 1));
  const uint64_t multiplier = (((uint64_t{1} << shift) - divisor) << 32) / divisor + 1;
  builder.u32(static_cast<int64_t>(divisor)).u32(static_cast<int64_t>(multiplier)).u32(shift);
}

}  // namespace opgate
