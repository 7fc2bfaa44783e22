#pragma once

#include <string>
#include <vector>

#include "ops/graph/reference.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::reduce {

/// What a call of sort or topk asks for.
struct Sorting {
  int64_t keep = 0;  ///< The elements that each row of the results has.
  bool descending = false;
  bool stable = false;  ///< Equal elements keep their order. Otherwise any of them may come first.
  bool ordered = true;  ///< Otherwise the kept elements may come in any order.
};

Sorting sorting_of(const Call& call);

Reference sorting_reference();

/// NAME_short ranks a short row in one pass, and NAME_merge takes any.
std::vector<Kernel> sorting_kernels(const std::string& name);

}  // namespace opgate::reduce
