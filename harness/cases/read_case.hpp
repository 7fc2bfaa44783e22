#pragma once

#include <string>

#include "harness/cases/case.hpp"
#include "harness/cases/given.hpp"

namespace opgate::cases {

/// Builds one case from JSON in which the sweep's values are already substituted. Throws Error with the
/// position in the file and the broken rule.
Case read_case(const JsonReader& json, std::string id, const DataFiles& files);

}  // namespace opgate::cases
