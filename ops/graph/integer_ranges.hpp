#pragma once

#include <span>
#include <vector>

#include "ops/graph/op.hpp"

namespace opgate {

/// Whether exactly one value passes at every element.
bool is_determined(const Expected& expected);

/// Whether the op only copies from this input, or only looks up with it. `evaluate_copy` then bounds the
/// result, although several values of the input pass.
bool copies_with(const Op& op, size_t input);

/// `evaluate` for an op that copies, when some of its integer inputs have several possible values. Each
/// output element gets every result that one of those values gives. It is unconstrained if its index has too
/// many.
std::vector<Expected> evaluate_copy(const Call& call, std::span<const Argument> arguments,
                                    const Precision& precision);

}  // namespace opgate
