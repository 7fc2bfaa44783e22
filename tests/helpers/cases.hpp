#pragma once

#include <string>

#include "harness/cases/read_case.hpp"

namespace opgate::testing {

/// The case that this JSON text describes. It has no sweep and no data files.
inline Case case_of(const std::string& json) {
  return cases::read_case(JsonReader::parse(json, "test"), "test", {});
}

}  // namespace opgate::testing
