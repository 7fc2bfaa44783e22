#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ops/plan/plan.hpp"

namespace opgate::vulkan {

struct Spirv {
  std::vector<uint32_t> words;
  std::string entry;
};

/// Compiles GLSL, or takes SPIR-V as it is; a user's shader is validated either way. It needs no driver.
/// The result is cached on disk, by the content of the source and of all that it includes.
/// Throws Error, with file and line, or Unsupported for SPIR-V that is newer than the validator.
Spirv compile(const ShaderSource& source);

/// Equal for equal sources, not counting the files that they include.
std::string source_key(const ShaderSource& source);

/// Whether the linked compiler has KHR cooperative matrices, and NV's second version.
bool compiles_matrices();
bool compiles_matrix2();

}  // namespace opgate::vulkan
