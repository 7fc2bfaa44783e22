#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/tensor/view.hpp"

namespace opgate::movement {

std::vector<Op> rearranging_ops();
std::vector<Op> slicing_ops();
std::vector<Op> placing_ops();
std::vector<Op> indexing_ops();
std::vector<Op> row_writing_ops();
std::vector<Op> restriding_ops();
std::vector<Op> creation_ops();
Op cat_op();
Op split_op();
Op copy_op();

/// What all ops of this family share: one input `self`, every dtype, no arithmetic and an exact bound.
Op movement_op(std::string name, std::vector<std::string> aliases, std::vector<AttrSpec> attrs);

/// Turns a plain view of the input into a view that lists the output's elements in row-major order.
using ViewRule = std::function<View(const Call&, View)>;

/// Sets the inference, reference and kernels of an op whose output is a view of its input. `shape` also
/// checks the attributes and normalises them.
void define_view(Op& op, const std::function<Shape(Call&)>& shape, const ViewRule& rule);

/// A tensor for an example. An f32 one often gets a block format, and a last size that is whole blocks.
TensorType draw_maybe_quantised(Random& random, DType dtype, Shape shape);

/// Sets the inputs, inference, reference and kernel of an op that gives `self` with one part replaced by
/// `src`. `shape` and `rule` give that part, as they give the output of a view.
void define_overwrite(Op& op, const std::function<Shape(Call&)>& shape, const ViewRule& rule);

/// Makes the attribute that names a dim non-negative, and returns it.
int64_t resolve_dim(Call& call, std::string_view attr, int64_t rank);
/// Likewise for a list, in which no dim may appear twice.
std::vector<int64_t> resolve_dims(Call& call, std::string_view attr, int64_t rank);

/// Throws Error unless an operand of this name and shape broadcasts to `target`.
void check_broadcasts_to(std::string_view operand, const Shape& shape, const Shape& target);

/// Returns an integer attribute, which must be from `min` to the most elements that a tensor may have.
int64_t checked_size(const Call& call, std::string_view attr, int64_t min);

/// Returns a list attribute. Each value must be at least `min`, and so small that the sum or product of two
/// does not overflow.
const std::vector<int64_t>& checked_sizes(const Call& call, std::string_view attr, int64_t min);

}  // namespace opgate::movement
