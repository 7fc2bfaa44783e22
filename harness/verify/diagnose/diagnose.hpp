#pragma once

#include <span>
#include <string>

#include "harness/verify/attempt.hpp"

namespace opgate {

/// What is known of why an attempt failed, as "KIND: what was seen", or nothing. It runs the kernel again
/// under changed conditions, so the runner holds other data afterwards.
std::string diagnose(const Attempt& attempt, const Observation& seen, std::span<const Expected> expected);

/// The word before a diagnosis's colon.
inline std::string diagnosis_kind(const std::string& diagnosis) {
  return diagnosis.substr(0, diagnosis.find(':'));
}

}  // namespace opgate
