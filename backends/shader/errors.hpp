#pragma once

#include <string>

#include "backends/backend.hpp"
#include "support/error.hpp"

namespace opgate::shader {

/// The error's message with "`place`: " before it, unless the place is empty.
inline std::string message_at(const std::string& place, const std::exception& error) {
  return (place.empty() ? "" : place + ": ") + error.what();
}

/// Call it in a catch block. It throws the exception again, with `place` before its message.
[[noreturn]] inline void rethrow_at(const std::string& place) {
  try {
    throw;
  } catch (const Unsupported& error) {
    throw Unsupported(message_at(place, error));
  } catch (const KernelFault& error) {
    throw KernelFault(message_at(place, error));
  } catch (const Error& error) {
    throw Error(message_at(place, error));
  }
}

}  // namespace opgate::shader
