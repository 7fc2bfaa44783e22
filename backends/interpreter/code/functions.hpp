#pragma once

#include "backends/interpreter/code/floats.hpp"

namespace opgate::interpreter {

/// Division, or a built-in function from `sqrt` to `atanh`, as the device computes it. The result still has
/// to be rounded to the format, to nearest.
double function_result(Op op, Format format, const FloatRules& rules, double x, double y);

}  // namespace opgate::interpreter
