#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate {

/// Gives an op its built-in kernels, in order of preference. The last one must take every call. A family
/// calls this while it defines the op, after the op has its name. An op that has steps also gets the
/// kernel "steps", as the last one.
void register_kernels(const Op& op, std::vector<Kernel> kernels);

/// The op's built-in kernels, which last as long as the program. Empty if only a user's kernel can run it.
std::span<const Kernel> builtin_kernels(const Op& op);

/// The op's built-in kernel of this name, or null.
const Kernel* find_kernel(const Op& op, std::string_view name);

/// The names of the op's built-in kernels.
std::vector<std::string> kernel_names(const Op& op);

}  // namespace opgate
