#pragma once

#include "ops/graph/op.hpp"
#include "ops/rows/row_kernels.hpp"

namespace opgate::reduce {

// Exact fills of an op's first input, row by row.

using ExactFill = decltype(Op::exact_fill);

/// Where row `row` of `rows` holds the one element that decides it. Enough rows try every column; fewer try
/// the last, the first, and then a random one in each equal part of the row.
int64_t probe_column(int64_t row, int64_t rows, int64_t length, Random random);

/// Terms whose sum no order rounds.
ExactFill sum_fill(RowsOf rows);

/// For a mean and a variance, whose sums do round. `mantissa` rows are zero but for some elements, the
/// first and the last among them, so that each of those outweighs the bound however long the row is.
ExactFill moment_fill(RowsOf rows);

/// For a sum of exponentials. Most of a `small` row is 0, so that the sum counts those elements exactly. A
/// `mantissa` row has a few elements near 0, and a `cancel` row just one, so that a maximum which misses it
/// overflows. The other elements lie so far below that they vanish.
ExactFill logit_fill(RowsOf rows);

/// Factors whose product no order rounds, and which never wraps to zero.
ExactFill product_fill(RowsOf rows);

}  // namespace opgate::reduce
