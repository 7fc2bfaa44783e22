#pragma once

#include <string>
#include <vector>

#include "ops/graph/op.hpp"

namespace opgate::indexing {

/// index and index_put.
std::vector<Op> advanced_ops();
/// scatter, scatter_add and scatter_reduce.
std::vector<Op> scatter_ops();
/// nonzero and masked_scatter.
std::vector<Op> mask_ops();
Op embedding_bag_op();

/// An op of this family that takes every dtype, and only copies.
Op family_op(std::string name, std::vector<Operand> inputs, std::vector<AttrSpec> attrs);

}  // namespace opgate::indexing
