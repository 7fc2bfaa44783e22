#pragma once

#include <optional>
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

/// The optional rules for the layout of blocks that a device allows.
struct BlockLayouts {
  bool scalar = true;
  bool std430_uniforms = true;
};

/// The first error that SPIRV-Tools' validator finds; nothing for a valid module.
std::optional<std::string> validation_error(const std::vector<uint32_t>& words,
                                            const BlockLayouts& layouts = {});

/// A key that is equal for equal sources. It does not cover the files that they include.
std::string source_key(const ShaderSource& source);

/// Whether the linked glslang supports GL_KHR_cooperative_matrix, and GL_NV_cooperative_matrix2.
bool compiles_matrices();
bool compiles_matrix2();

}  // namespace opgate::shader
