#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ops/tensor/shape.hpp"

namespace opgate {

/// A map of a tensor's wrong elements that fits a terminal. The last dim runs across, and all the other dims
/// run down. A cell is '#' if any element in it is wrong, and '.' if none is.
std::vector<std::string> error_map(const Shape& shape, std::span<const int64_t> wrong);

}  // namespace opgate
