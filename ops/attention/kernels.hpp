#pragma once

#include <vector>

#include "ops/plan/kernel.hpp"

namespace opgate::attention {

/// The built-in variants, in order of preference.
std::vector<Kernel> attention_kernels();

}  // namespace opgate::attention
