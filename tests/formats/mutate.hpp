#pragma once

#include <string>

#include "ops/tensor/random.hpp"

namespace opgate::testing {

/// The bytes with one random change. If they are JSON it is mostly to a value, so that the syntax survives.
std::string mutated(const std::string& bytes, Random& random);

}  // namespace opgate::testing
