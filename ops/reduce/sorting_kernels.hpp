#pragma once

#include <string>
#include <vector>

#include "ops/plan/kernel.hpp"

namespace opgate::reduce {

/// NAME_short sorts a short row in one pass. NAME_merge sorts a row of any length.
std::vector<Kernel> sorting_kernels(const std::string& name);

}  // namespace opgate::reduce
