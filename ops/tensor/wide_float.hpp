#pragma once

#include <limits>

// The number types that are wider than 64 bits. To port opgate to a platform that lacks them, such as MSVC or
// Apple's Arm, replace them here with software types.

namespace opgate {

/// Holds every double and every 64-bit integer exactly. References compute in it when an op has 64-bit data.
using WideFloat = long double;

static_assert(
    std::numeric_limits<WideFloat>::digits >= 64 &&
        std::numeric_limits<WideFloat>::max_exponent > 2 * std::numeric_limits<double>::max_exponent,
    "WideFloat must hold every 64-bit integer, and the product of any two doubles must not overflow it");

/// A literal with the full precision of a WideFloat: 0.044715_wide.
constexpr WideFloat operator""_wide(long double value) { return value; }

/// Holds every value of every integer dtype.
using WideInteger = __int128;

}  // namespace opgate
