#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "ops/graph/op.hpp"

namespace opgate::matmul {

/// Sets a float tensor's elements to `factor(row, k)`. A row has `length` elements, which are `step` apart.
/// The rows are numbered over all the other dims.
void fill_factor(Tensor& tensor, int64_t length, int64_t step,
                 const std::function<double(int64_t, int64_t)>& factor);

/// `Op::exact_fill` for every op that `product_of` knows, and for mul_mat_id.
bool fill_product_exactly(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs);

}  // namespace opgate::matmul
