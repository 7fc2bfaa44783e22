#pragma once

#include <string>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/rows/rows.hpp"

namespace opgate::reduce {

// What the records of reductions and of other row ops share.

constexpr const char* kFamily = "reductions";

/// For an op that works along its integer attribute `dim`.
void normalize_one_dim(Call& call);
Rows rows_along_dim(const Call& call);
Example draw_along_dim(Random& random, DType dtype, int64_t min_size = 0);

/// How a reduction names its dims. With no `dim`, each takes them all.
enum class Dims : uint8_t {
  one,
  list,     ///< An empty list means all.
  literal,  ///< A list, where an empty one means none.
};

struct Reduction {
  std::string name;
  Dims dims = Dims::list;
  DTypeSet dtypes = kAllDTypes;
  /// The result's dtype; it may also check and rewrite the op's further attributes. With no function, the
  /// input's.
  std::function<DType(Call&)> result;
  /// An empty row has no result.
  bool needs_elements = false;
};

/// A record with its operands, `dim`, `keepdim`, inference, generator and FLOP count.
Op reduction_op(const Reduction& reduction);

/// The rows of a call of such an op, one for each element of the result.
Rows reduced_rows(const Call& call);

/// Lets an op's generator also draw further attributes.
void also_draw(Op& op, const std::function<void(Random&, DType, Attrs&)>& more);

decltype(Op::flops) flops_per_input(double flops);

/// sum, mean, prod and cumsum.
std::vector<Op> accumulating_ops();
/// amax, amin, argmax and argmin.
std::vector<Op> extreme_ops();
/// any and all.
std::vector<Op> logical_ops();
/// var and logsumexp.
std::vector<Op> statistic_ops();
/// sort and topk.
std::vector<Op> sorting_ops();

}  // namespace opgate::reduce
