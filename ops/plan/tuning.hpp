#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace opgate {

using TunedValues = std::map<std::string, int64_t, std::less<>>;

/// A parameter of a built-in kernel's plan, such as the size of a tile. The result is `by_rule`, except in
/// the tuning benchmark, which tries other values for it.
int64_t tuned(std::string_view name, int64_t by_rule);

/// Replaces the values that `tuned` gives on this thread. Only the tuning benchmark and tests call this.
void set_tuned_values(TunedValues values);

}  // namespace opgate
