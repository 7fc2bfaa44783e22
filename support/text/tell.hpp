#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <string_view>

namespace opgate {

/// Writes a line for the user to standard error.
inline void tell(std::string_view message) {
  std::fputs(fmt::format("opgate: {}\n", message).c_str(), stderr);
}

}  // namespace opgate
