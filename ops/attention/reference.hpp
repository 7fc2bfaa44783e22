#pragma once

#include "ops/graph/reference.hpp"

namespace opgate::attention {

/// The reference of scaled_dot_product_attention. docs/bounds/attention.md derives its bound.
Reference attention_reference();

}  // namespace opgate::attention
