#pragma once

#include <string>

#include "ops/graph/op.hpp"
#include "ops/plan/plan.hpp"

namespace opgate::manifest {

struct DraftRequest {
  const Op& op;
  ShaderSource shader;
  DType dtype = DType::f32;  ///< The dtype of operands whose declaration does not show one.
  std::string folder;        ///< The folder in which the manifest will be written.
};

/// A manifest to start from, with a comment on each binding and field, and each guess marked.
/// Throws Error if the shader does not compile.
std::string draft_manifest(const DraftRequest& request);

}  // namespace opgate::manifest
