#pragma once

#include <string>

#include "ops/tensor/random.hpp"

namespace opgate::testing {

/// Returns the bytes with one random change. If they are JSON, it usually changes a value, so that the syntax
/// stays valid.
std::string mutated(const std::string& bytes, Random& random);

}  // namespace opgate::testing
