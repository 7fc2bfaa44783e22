#pragma once

#include <string>
#include <vector>

#include "ops/graph/reference.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::reduce {

/// What a call of sort or topk asks for.
struct Sorting {
  int64_t keep = 0;  ///< The number of elements in each row of the results.
  bool descending = false;
  bool stable = false;  ///< If true, equal elements keep their order. If false, any of them may come first.
  bool ordered = true;  ///< If false, the kept elements may come in any order.
};

Sorting sorting_of(const Call& call);

Reference sorting_reference();

/// NAME_short sorts a short row in one pass. NAME_merge sorts a row of any length.
std::vector<Kernel> sorting_kernels(const std::string& name);

}  // namespace opgate::reduce
