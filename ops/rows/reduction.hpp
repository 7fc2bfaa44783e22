#pragma once

#include <string>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/rows/rows.hpp"

namespace opgate::reduce {

// Helpers shared by the records of reductions and other row ops.

constexpr const char* kFamily = "reductions";

/// For an op that works along its integer attribute `dim`.
void normalize_one_dim(Call& call);
Rows rows_along_dim(const Call& call);
Example draw_along_dim(Random& random, DType dtype, int64_t min_size = 0);

/// The form of a reduction's `dim` attribute. Without the attribute, all dims are reduced.
enum class Dims : uint8_t {
  one,
  list,     ///< A list, where an empty list means all dims.
  literal,  ///< A list, where an empty list means no dim.
};

struct Reduction {
  std::string name;
  Dims dims = Dims::list;
  DTypeSet dtypes = kAllDTypes;
  /// Gives the result's dtype. It may also check and rewrite the op's other attributes. If it is empty, the
  /// result has the input's dtype.
  std::function<DType(Call&)> result;
  /// True if an empty row is an error.
  bool needs_elements = false;
};

/// Builds an op record with its operands, `dim`, `keepdim`, inference, generator and FLOP count.
Op reduction_op(const Reduction& reduction);

/// The rows of a call of such an op, one for each element of the result.
Rows reduced_rows(const Call& call);

/// Extends an op's example generator, so that it also draws more attributes.
void also_draw(Op& op, const std::function<void(Random&, DType, Attrs&)>& more);

decltype(Op::flops) flops_per_input(double flops);

}  // namespace opgate::reduce
