#pragma once

#include <optional>
#include <string>

#include "harness/verify/attempt.hpp"

namespace opgate {

/// opgate can't tell how many bytes a `storage` of an unknown format should have. If a failed run has read
/// past the end of such a storage, the file may be cut short and the kernel may be right. Returns a message
/// that says so.
std::optional<std::string> suspect_short_storage(const Case& the_case, const Attempt& attempt,
                                                 const Observation& seen);

}  // namespace opgate
