#pragma once

#include "ops/graph/reference.hpp"

namespace opgate::matmul {

/// The reference of every op that `product_of` knows.
Reference product_reference();

}  // namespace opgate::matmul
