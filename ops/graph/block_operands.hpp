#pragma once

#include <span>
#include <vector>

#include "ops/numerics/expected.hpp"
#include "ops/numerics/precision.hpp"

namespace opgate {

// What `evaluate` adds for operands in a block format, so that a reference sees only plain values.

/// For each element of a block input, how far from the tensor's value a kernel's decoded value may lie. The
/// subtraction of a minimum rounds, and a subnormal scale or fp8 number may be flushed. Empty if all are
/// zero.
std::vector<double> decoding_radii(const ElementFormat& format, const Tensor& tensor,
                                   const Precision& precision);

/// Turns what is expected of plain values into what is expected of their blocks. `output` is the position of
/// this output among the call's. `copied` is empty, or has an entry for each block: the bytes that the block
/// must hold, or null for a block that is quantised.
void expect_blocks(Expected& expected, const ElementFormat& format, size_t output, const Precision& precision,
                   std::span<const std::byte* const> copied = {});

}  // namespace opgate
