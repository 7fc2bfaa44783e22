#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/plan/kernel.hpp"

namespace opgate::elementwise {

/// A GLSL function of glsl/map.glsl, and its arguments.
struct MapFunction {
  std::string name;  ///< Without the prefix `op_`.
  DType dtype;       ///< The arguments are converted to the shader's arithmetic type for this dtype.
  /// One for each argument. An entry is ignored if the call has an input tensor at the same index.
  std::vector<AttrValue> scalars;
};

/// The dtype in which a shader computes with an element of this dtype.
DType held_as(DType dtype);

/// The kernels that apply a function to each element, with broadcasting: `map_vector`, `map_texel`, then
/// `map_scalar`.
std::vector<Kernel> map_kernels(const std::function<MapFunction(const Call&)>& function_for);

}  // namespace opgate::elementwise
