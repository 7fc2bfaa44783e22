#pragma once

#include <string>

namespace opgate::vulkan {

/// Call it in a catch block. It throws the exception again as one of backend.hpp's types, with `place` before
/// its message.
[[noreturn]] void rethrow(const std::string& place = {});

/// Runs `body`, and converts Vulkan-Hpp's exceptions to opgate's.
template <class Body>
auto translated(Body&& body) {
  try {
    return body();
  } catch (...) {
    rethrow();
  }
}

}  // namespace opgate::vulkan
