#pragma once

#include <cstdint>
#include <functional>

namespace opgate {

/// Calls `body(begin, end)` on pieces of [0, count), on several threads when `count * cost` is large
/// enough to pay for them. `cost` is the elements that one step touches. Rethrows the first exception.
void parallel_for(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& body);

}  // namespace opgate
