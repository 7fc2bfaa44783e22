#pragma once

#include <cstdint>
#include <optional>

#include "ops/matmul/product.hpp"

namespace opgate::attention {

/// The inputs, in order.
enum Slot : uint8_t { query, key, value, mask };

/// The keys or the values. Each matrix is shared by `group` consecutive heads of the queries. So the last dim
/// of the batch is split in two, and the second part has a stride of zero.
struct Shared {
  matmul::Matrices matrices;
  Shape batch;
  int64_t group = 1;

  /// Another operand, with its heads split in the same way.
  matmul::Matrices split(matmul::Matrices other) const;
};

/// The sizes and strides of one call.
struct Geometry {
  Shape batch;  ///< The output's batch dims, heads included. There is at least one.
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;  ///< The length of a query and of a key.
  int64_t width = 0;  ///< The length of a value.
  double scale = 1;
  bool causal = false;
  matmul::Matrices q;
  Shared k;
  Shared v;
  std::optional<matmul::Matrices> mask;
  matmul::Matrices y;

  /// The batch dims, followed by the two sizes of a matrix.
  Shape shape(int64_t rows, int64_t columns) const;
};

Geometry geometry_of(const Call& call);

}  // namespace opgate::attention
