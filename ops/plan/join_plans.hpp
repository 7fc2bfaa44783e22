#pragma once

#include <span>

#include "ops/plan/kernel.hpp"

namespace opgate {

/// Appends a plan whose operands are the given bindings of `whole`.
void append_plan(Plan& whole, Plan part, std::span<const Binding> inputs, std::span<const Binding> outputs);

/// The kernel "steps", for an op that `define_by_steps` has defined. It runs each step's own built-in kernel,
/// and holds the values between them in scratch tensors.
Kernel kernel_of_steps();

}  // namespace opgate
