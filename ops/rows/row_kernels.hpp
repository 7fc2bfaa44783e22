#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel.hpp"
#include "ops/rows/rows.hpp"

namespace opgate::reduce {

using RowsOf = std::function<Rows(const Call&)>;

/// A shader built on glsl/rows.glsl, or a dense one built on glsl/dense.glsl.
struct RowShader {
  std::string path;
  /// Adds the shader's own defines, bindings and EXTRA_PARAMS.
  std::function<void(DispatchBuilder&, const Call&)> extras;
};

struct RowOp {
  RowsOf rows;
  /// True if the first output has one element for each input element, and false if it has one for each row.
  bool maps = false;
  RowShader general;
  RowShader dense;  ///< The path is empty if the op has no dense shader.
};

/// An op's variants, in order of preference:
///   NAME_dense_1k, _4k, _16k  a workgroup holds a contiguous row in registers, and reads it once
///   NAME_rows                 any layout; up to a workgroup for each row
///   NAME_split                any layout and length; the parts of a row are gathered, and then merged
std::vector<Kernel> row_kernels(const std::string& name, const RowOp& op);

/// The dtype in which built-in kernels compute a call's floats.
DType working_dtype(const Call& call);

/// Starts a dispatch whose shader computes in `Real`, the call's working dtype (glsl/real.glsl).
DispatchBuilder real_dispatch(const std::string& kernel, const std::string& path, const Call& call);

}  // namespace opgate::reduce
