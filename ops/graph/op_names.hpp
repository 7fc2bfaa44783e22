#pragma once

#include <string>
#include <string_view>

namespace opgate {

/// An op's name as PyTorch spells it, in lower case and without its namespace. "torch.ops.aten.sub.Tensor"
/// has the base "sub" and the overload "tensor". "F.relu" has the base "relu" and no overload.
struct SpelledOp {
  std::string base;
  std::string overload;
};

SpelledOp split_op_name(std::string_view name);

/// Throws Error, with a list of the overloads, unless ATen's op has the overload. No overload is always
/// valid.
void check_overload(const SpelledOp& spelled, std::string_view name);

}  // namespace opgate
