#pragma once

#include <string>

#include "ops/graph/op.hpp"

namespace opgate::manifest {

struct DraftRequest {
  const Op& op;
  ShaderSource shader;
  DType dtype = DType::f32;  ///< Of the operands whose declaration does not tell.
  std::string folder;        ///< Where the manifest will lie.
};

/// A manifest to start from, with a comment on each binding and field, and each guess marked.
/// Throws Error if the shader does not compile.
std::string draft_manifest(const DraftRequest& request);

}  // namespace opgate::manifest
