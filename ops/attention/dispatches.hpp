#pragma once

#include <cstdint>
#include <string>

#include "ops/attention/geometry.hpp"
#include "ops/plan/dispatch_builder.hpp"

namespace opgate::attention {

/// The dtype in which built-in kernels compute a call.
DType working_dtype_of(const Call& call);

/// Starts a dispatch with the bindings and members of glsl/logits.glsl.
DispatchBuilder logits_dispatch(const std::string& kernel, const std::string& shader, const Scoring& scoring,
                                DType working);

/// Adds an operand's binding, and its members `Tensor NAME` and `uvec2 NAME_steps`.
void add_heads(DispatchBuilder& builder, const std::string& name, const Heads& heads, Access access);

/// Whether glsl/runs.glsl can read an operand as it is.
bool has_runs(const Heads& heads, int64_t length);

/// How a fused kernel divides its work among workgroups: see glsl/work.glsl.
struct Division {
  int64_t rows = 0;       ///< How many rows a workgroup takes.
  int64_t step = 0;       ///< How many keys it takes at a time.
  int64_t slices = 1;     ///< How many workgroups share the columns.
  int64_t parts = 1;      ///< About how many share the keys.
  double logit_unit = 1;  ///< The natural logarithm of the base of the kernel's exponentials.
};

/// How many heads share both their keys and their values.
int64_t group_of(const Geometry& g);

/// The number of workgroups if the keys are not split.
int64_t workgroups_of(const Geometry& g, const Division& division);

/// Adds a dispatch of a shader that includes glsl/work.glsl, and the merge if it splits the keys. Returns the
/// first, so that the caller can add its own macros. The plan promises to ignore masked slots.
Dispatch::Recorded& append_fused(Plan& plan, const std::string& kernel, const std::string& shader,
                                 const Geometry& g, DType working, const Division& division);

}  // namespace opgate::attention
