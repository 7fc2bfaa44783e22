#pragma once

#include <string>
#include <vector>

#include "ops/graph/reference.hpp"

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

}  // namespace opgate::reduce
