#pragma once

#include <string_view>
#include <vector>

#include "ops/graph/op.hpp"

namespace opgate {

/// Every built-in op, by family.
const std::vector<Op>& all_ops();

/// The family of the ops that users define. The ops inside such an op check their own inputs.
constexpr const char* kUserFamily = "user";

/// Makes a user's op known to `find_op`, for as long as the program runs. Throws Error if its name is taken.
const Op& add_user_op(Op op);

/// The built-in ops, and then those that users have defined so far.
std::vector<const Op*> known_ops();

/// The op of this name, in any letter case. "aten.sub.Tensor", "aten::sub", "torch.ops.aten.sub.out" and
/// "torch.sub" all name `sub`, and "F.relu" names `relu`. Any "custom.NAME" is an op with no reference and no
/// kernel, which takes any operands and attributes. Throws Error, with a suggestion. The record lasts as long
/// as the program.
const Op& find_op(std::string_view name);

/// Whether a case that names an op in this way may be a use of `op`. False for an unknown name.
bool may_mean(std::string_view name, const Op& op);

// Each family's folder defines its ops.
std::vector<Op> elementwise_ops();
std::vector<Op> reduce_ops();
std::vector<Op> norm_ops();
std::vector<Op> matmul_ops();
std::vector<Op> attention_ops();
std::vector<Op> window_ops();
std::vector<Op> movement_ops();
std::vector<Op> indexed_ops();
std::vector<Op> language_ops();
std::vector<Op> quantize_ops();

}  // namespace opgate
