#pragma once

#include "ops/graph/reference.hpp"

namespace opgate::attention {

/// The reference of every op that `geometry_of` knows. docs/bounds/attention.md derives its bound.
Reference attention_reference();

}  // namespace opgate::attention
