#pragma once

#include <map>

#include "backends/shader/spirv.hpp"
#include "ops/plan/plan.hpp"

namespace opgate::shader {

/// Turns specialization constants into plain constants, with the given values or else their defaults, and
/// folds the expressions that use them. Names and line information are kept. An id that the shader lacks is
/// ignored. The values must have passed `check_shader`.
///
/// SPIRV-Tools does not fold every operation: an OpSpecConstantOp may remain, for example a conversion or
/// 64-bit arithmetic. No OpSpecConstant, OpSpecConstantTrue or OpSpecConstantFalse remains.
Spirv specialize(const Spirv& spirv, const std::map<uint32_t, Field>& values);

}  // namespace opgate::shader
