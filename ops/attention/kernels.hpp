#pragma once

#include <vector>

#include "ops/plan/kernel.hpp"

namespace opgate::attention {

/// The built-in variants of every op that `geometry_of` knows, in order of preference.
std::vector<Kernel> attention_kernels();

/// The built-in variants of masked_softmax.
std::vector<Kernel> masked_softmax_kernels();

}  // namespace opgate::attention
