#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/plan/dispatch_builder.hpp"

namespace opgate::movement {

std::vector<Op> rearranging_ops();
std::vector<Op> slicing_ops();
std::vector<Op> placing_ops();
std::vector<Op> indexing_ops();
Op cat_op();

/// What every record of the family shares: one input `self`, every dtype, no arithmetic and an exact bound.
Op movement_op(std::string name, std::vector<std::string> aliases, std::vector<AttrSpec> attrs);

/// Turns a view of the input's own elements into one that gives the output's, in row-major order.
using ViewRule = std::function<View(const Call&, View)>;

/// Gives an op whose output is a view of its input its inference, reference and kernels. `shape` checks the
/// attributes and rewrites them to their plain form.
void define_view(Op& op, const std::function<Shape(Call&)>& shape, const ViewRule& rule);

/// Makes the attribute that names a dim non-negative, and returns it.
int64_t resolve_dim(Call& call, std::string_view attr, int64_t rank);
/// Likewise for a list, in which no dim may appear twice.
std::vector<int64_t> resolve_dims(Call& call, std::string_view attr, int64_t rank);

/// A list attribute whose values must all be at least `min`, and small enough to add and multiply in pairs.
const std::vector<int64_t>& checked_sizes(const Call& call, std::string_view attr, int64_t min);

}  // namespace opgate::movement
