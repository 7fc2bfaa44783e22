#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ops/tensor/shape.hpp"

namespace opgate {

/// A picture of a tensor's wrong elements that fits a terminal: the last dim across and all the others
/// down. A cell is '#' if any element in it is wrong, and '.' if none is.
std::vector<std::string> error_map(const Shape& shape, std::span<const int64_t> wrong);

}  // namespace opgate
