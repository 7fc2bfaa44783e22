#pragma once

#include "ops/graph/op.hpp"
#include "ops/rows/row_kernels.hpp"

namespace opgate::reduce {

// Exact fills of an op's first input, row by row.

using ExactFill = decltype(Op::exact_fill);

/// The column at which row `row` of `rows` holds the one element that decides its result. If there are enough
/// rows, every column is used. Otherwise the rows use the last column, the first, and then a random column in
/// each equal part of the row.
int64_t probe_column(int64_t row, int64_t rows, int64_t length, Random random);

/// Terms whose sum is exact in any order.
ExactFill sum_fill(RowsOf rows);

/// For a mean and a variance, whose sums do round. A `mantissa` row is zero except for a few elements, which
/// include the first and the last. Losing one of those then exceeds the error bound, however long the row is.
ExactFill moment_fill(RowsOf rows);

/// For a sum of exponentials. Most elements of a `small` row are 0, so that the sum counts them exactly. A
/// `mantissa` row has a few elements near 0. A `cancel` row has just one, so that a kernel overflows if its
/// maximum misses that element. All other elements are so negative that their exponentials are zero.
ExactFill logit_fill(RowsOf rows);

/// Factors whose product is exact in any order, and never wraps to zero.
ExactFill product_fill(RowsOf rows);

}  // namespace opgate::reduce
