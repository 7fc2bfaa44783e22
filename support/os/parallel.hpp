#pragma once

#include <cstdint>
#include <functional>

namespace opgate {

/// Splits [0, count) into ranges and calls `body(begin, end)` on each. It uses several threads when `count *
/// cost` is large enough to be worth starting them. `cost` is the number of elements that one step touches.
/// Rethrows the first exception.
void parallel_for(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& body);

}  // namespace opgate
