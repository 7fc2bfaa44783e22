#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/plan/kernel.hpp"

namespace opgate::elementwise {

/// A GLSL function of glsl/map.glsl, and what it is given.
struct MapFunction {
  std::string name;  ///< Less its `op_`.
  DType dtype;       ///< Its arguments are converted to the type in which shaders hold this.
  /// One for each argument. That of a tensor, which is the call's input of the same index, is not read.
  std::vector<AttrValue> scalars;
};

/// The kernels that apply a function to each element, with broadcasting: `map_vector`, `map_texel`, then
/// `map_scalar`.
std::vector<Kernel> map_kernels(const std::function<MapFunction(const Call&)>& function_for);

}  // namespace opgate::elementwise
