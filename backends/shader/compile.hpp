#pragma once

#include <string>

#include "backends/shader/spirv.hpp"
#include "ops/plan/plan.hpp"

namespace opgate::shader {

/// Whether compiled GLSL holds its source text, and the file and line of each instruction (see SourceMap).
enum class LineInfo : uint8_t { omit, keep };

/// Compiles GLSL, or takes SPIR-V unchanged. A user's shader is validated in both cases. No driver is needed.
/// The result is cached on disk, keyed by the content of the source and of every file that it includes.
/// Throws Error, with file and line, or Unsupported for SPIR-V that is newer than the validator.
Spirv compile(const ShaderSource& source, LineInfo lines = LineInfo::omit);

/// A key that is equal for equal sources. It does not cover the files that they include.
std::string source_key(const ShaderSource& source);

/// Whether the linked glslang supports GL_KHR_cooperative_matrix, and GL_NV_cooperative_matrix2.
bool compiles_matrices();
bool compiles_matrix2();

}  // namespace opgate::shader
