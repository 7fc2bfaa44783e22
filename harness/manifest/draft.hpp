#pragma once

#include <optional>
#include <string>

#include "ops/graph/op.hpp"
#include "ops/plan/plan.hpp"

namespace opgate::manifest {

struct DraftRequest {
  const Op& op;
  ShaderSource shader;
  /// For operands whose declaration shows no dtype. By default f32, or i32 if the op does not take f32.
  std::optional<DType> dtype;
  std::string folder;  ///< The folder in which the manifest will be written.
};

/// A manifest to start from, with a comment on each binding and field, and each guess marked.
/// Throws Error if the shader does not compile.
std::string draft_manifest(const DraftRequest& request);

}  // namespace opgate::manifest
