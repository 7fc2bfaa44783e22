#pragma once

#include <optional>
#include <string>

#include "harness/verify/attempt.hpp"

namespace opgate {

/// A note for a failed run, if the failure depends on NaN or infinity, and Vulkan had not promised them to
/// the kernel.
std::optional<std::string> nonfinite_note(const Attempt& attempt, const Observation& seen,
                                          const std::optional<Diagnosis>& diagnosis);

}  // namespace opgate
